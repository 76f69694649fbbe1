import json
import sys
from itertools import pairwise


def following(numbers):
    steps = [b - a for a, b in pairwise(numbers)]
    return numbers[-1] + (following(steps) if any(steps) else 0)


for line in sys.stdin:
    print(following(json.loads(line)))
