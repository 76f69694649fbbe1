"""Scores a design by its stiffness over the uniform design's."""

import json
import sys
from pathlib import Path

import fem

try:
    design = fem.read_design(Path(sys.argv[-1], "design.txt"))
except ValueError as fault:
    print(json.dumps({"valid": False, "feedback": str(fault)}))
else:
    feedback = f"The mean density is {design.mean():.4f}."
    print(json.dumps({"score": fem.score(design), "feedback": feedback}))
