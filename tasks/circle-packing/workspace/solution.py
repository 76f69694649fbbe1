"""A starting point: a 5 by 5 grid, with one small circle in a gap."""

import json

circles = [[0.1 + 0.2 * column, 0.1 + 0.2 * row, 0.09] for row in range(5) for column in range(5)]
circles.append([0.2, 0.2, 0.04])

with open("circles.json", "w") as file:
    json.dump(circles, file)
