"""Transport in a two-dimensional aquifer, as a sum of Gaussian puffs. Units are metres and years.

A model is a JSON object:
  speed           of the groundwater, which flows along x
  spread_along    longitudinal dispersivity
  spread_across   transverse dispersivity
  decay           first-order rate
  bend_height, bend_length, bend_phase
                  streamlines are y = constant + height * sin(2 pi x / length + phase)
  sources         one to three objects, each with x, y, and release: the mass in each of 8 years
"""

import json
import sys

import numpy as np

YEARS, PUFFS_A_YEAR = 8, 4
DETECTION = 0.05
AQUIFER = {
    "speed": (10, 150),
    "spread_along": (1, 50),
    "spread_across": (0.1, 10),
    "decay": (0, 1),
    "bend_height": (0, 60),
    "bend_length": (150, 1000),
    "bend_phase": (-10, 10),
}
PLACE = {"x": (0, 300), "y": (-100, 100)}
RELEASE = (0, 1e6)


def predict(model, x, y, time):
    """The concentration at each of the points that the three arrays describe."""

    def streamline(x, y):
        angle = 2 * np.pi * x / model["bend_length"] + model["bend_phase"]
        return y - model["bend_height"] * np.sin(angle)

    age = time[:, None] - (np.arange(YEARS * PUFFS_A_YEAR) + 0.5) / PUFFS_A_YEAR
    travelled = model["speed"] * np.maximum(age, 1e-3)
    along, across = 4 * model["spread_along"] * travelled, 4 * model["spread_across"] * travelled
    strength = (age > 0) * np.exp(-model["decay"] * age) / (np.pi * np.sqrt(along * across))
    total = np.zeros(len(time))
    for source in model["sources"]:
        ahead = (x - source["x"])[:, None] - travelled
        aside = (streamline(x, y) - streamline(source["x"], source["y"]))[:, None]
        masses = np.repeat(source["release"], PUFFS_A_YEAR) / PUFFS_A_YEAR
        total += (strength * np.exp(-(ahead**2) / along - aside**2 / across)) @ masses
    return total


def skill(predicted, actual):
    def error(guess):
        return np.sqrt(np.mean(np.log((guess + DETECTION) / (actual + DETECTION)) ** 2))

    return max(0.0, float(100 * (1 - error(predicted) / error(0))))


def read_model(path):
    try:
        with open(path) as file:
            model = json.loads(file.read(10**5), parse_int=float)
        fields = [(name, model[name], bounds) for name, bounds in AQUIFER.items()]
        for source in model["sources"]:
            fields += [(name, source[name], bounds) for name, bounds in PLACE.items()]
            fields += [("release", mass, RELEASE) for mass in source["release"]]
        lengths = [len(source["release"]) for source in model["sources"]]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise ValueError("model.json must be JSON, with every field that plume.py lists.") from None
    if not 1 <= len(lengths) <= 3 or set(lengths) != {YEARS}:
        raise ValueError(f"Give one to three sources, each with {YEARS} yearly releases.")
    for name, value, (low, high) in fields:
        if not (isinstance(value, float) and low <= value <= high):
            raise ValueError(f"{name} must be a number from {low:g} to {high:g}.")
    return model


if __name__ == "__main__":
    *points, readings = np.loadtxt("/data/readings.csv", delimiter=",", skiprows=1).T
    try:
        print(f"fit to the readings {skill(predict(read_model('model.json'), *points), readings)}")
    except ValueError as fault:
        sys.exit(str(fault))
