"""Wrote model.json, from the public readings alone: robust least squares from several starts."""

import json
import sys

import numpy as np
import plume
from scipy.optimize import least_squares

*points, readings = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1).T
SOURCE = [*plume.PLACE.values(), *[(0, 200)] * plume.YEARS]  # square roots of the releases
low, high = np.array([*plume.AQUIFER.values(), *SOURCE * 3], dtype=float).T


def model_of(shares):
    values = (low + shares * (high - low)).tolist()
    sources = [values[start : start + len(SOURCE)] for start in range(7, len(low), len(SOURCE))]
    return dict(zip(plume.AQUIFER, values, strict=False)) | {
        "sources": [{"x": x, "y": y, "release": [r * r for r in rest]} for x, y, *rest in sources]
    }


def misfit(shares):
    predicted = plume.predict(model_of(shares), *points)
    return np.log((predicted + plume.DETECTION) / (readings + plume.DETECTION))


def fit(start, steps):
    return least_squares(misfit, start, bounds=(0, 1), loss="cauchy", f_scale=0.4, max_nfev=steps)


random = np.random.RandomState(0)
fits = [fit(random.uniform(0.15, 0.6, len(low)), 30) for _ in range(12)]
best = fit(min(fits, key=lambda each: each.cost).x, 100)
rounded = json.loads(json.dumps(model_of(best.x)), parse_float=lambda text: round(float(text), 3))
with open("model.json", "w") as file:
    json.dump(rounded, file)
    file.write("\n")
