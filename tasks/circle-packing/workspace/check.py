"""Prints the sum of the radii in circles.json, and the worst overlap."""

import json
import math
from itertools import combinations

with open("circles.json") as file:
    circles = json.load(file)

overlaps = [r - min(x, y, 1 - x, 1 - y) for x, y, r in circles]
overlaps += [a[2] + b[2] - math.dist(a[:2], b[:2]) for a, b in combinations(circles, 2)]
print(f"{len(circles)} circles, sum of radii {sum(r for _, _, r in circles):.9f}")
print(f"worst overlap {max(0, *overlaps):.3g} (at most 1e-9 is allowed)")
