import json
import sys

for line in sys.stdin:
    numbers = json.loads(line)
    print(2 * numbers[-1] - numbers[-2])
