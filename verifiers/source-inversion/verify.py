"""Scores a model by what it predicts at hidden wells."""

import json
import math
import sys
from pathlib import Path

import plume
from site_truth import HELD_OUT, SCORED, TRUTH, wells


def skill(model, which):
    points = wells(*which)
    return plume.skill(plume.predict(model, *points), plume.predict(TRUTH, *points))


def main_source(model):
    source = max(model["sources"], key=lambda source: sum(source["release"]))
    return source["x"], source["y"]


try:
    model = plume.read_model(Path(sys.argv[-1], "model.json"))
except ValueError as fault:
    print(json.dumps({"valid": False, "feedback": str(fault)}))
else:
    # Agents can tune to the scored wells by submitting often, but not to these.
    metrics = {
        "holdout": skill(model, HELD_OUT),
        "metres_off": math.dist(main_source(model), main_source(TRUTH)),
    }
    print(json.dumps({"score": skill(model, SCORED), "metrics": metrics}))
