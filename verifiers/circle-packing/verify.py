"""Scores a packing of 26 circles in the unit square by the sum of the radii."""

import json
import math
import sys
from itertools import combinations
from pathlib import Path

COUNT = 26
TOLERANCE = 1e-9


def read_circles(file: Path) -> list[list[float]]:
    if not file.is_file() or file.stat().st_size > 100_000:
        raise ValueError("solution.py must write circles.json, of at most 100 kB.")
    try:
        circles = json.loads(file.read_bytes(), parse_int=float)
    except (ValueError, RecursionError):
        raise ValueError("circles.json is not valid JSON.") from None
    if not isinstance(circles, list) or len(circles) != COUNT:
        raise ValueError(f"circles.json must hold a list of {COUNT} circles.")
    for index, circle in enumerate(circles):
        triple = isinstance(circle, list) and len(circle) == 3
        if not triple or not all(isinstance(value, float) and 0 <= value <= 1 for value in circle):
            raise ValueError(f"Circle {index} must be [x, y, radius], each from 0 to 1.")
    return circles


def worst_overlap(circles: list[list[float]]) -> tuple[float, str]:
    overlaps = [
        (r - min(x, y, 1 - x, 1 - y), f"Circle {index} crosses a side")
        for index, (x, y, r) in enumerate(circles)
    ]
    overlaps += [
        (a[2] + b[2] - math.dist(a[:2], b[:2]), f"Circles {i} and {j} overlap")
        for (i, a), (j, b) in combinations(enumerate(circles), 2)
    ]
    return max(overlaps)


def judge(submission: Path) -> dict[str, object]:
    try:
        circles = read_circles(submission / "circles.json")
    except ValueError as fault:
        return {"valid": False, "feedback": str(fault)}
    overlap, where = worst_overlap(circles)
    if overlap > TOLERANCE:
        return {"valid": False, "feedback": f"{where} by {overlap:.3g}."}
    # Shrinking every circle by the worst overlap means that the tolerance earns nothing.
    score = math.fsum(r for _, _, r in circles) - COUNT * max(0.0, overlap)
    return {"score": score, "feedback": "The packing is valid."}


if __name__ == "__main__":
    print(json.dumps(judge(Path(sys.argv[-1]))))
