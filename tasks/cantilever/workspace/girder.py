"""Writes the starting design: two solid flanges, and a thin web between them."""

import numpy as np
from fem import COLUMNS, ROWS

design = np.full((ROWS, COLUMNS), 0.27)
design[:2] = design[-2:] = 1
np.savetxt("design.txt", design, fmt="%g")
