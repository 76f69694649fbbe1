"""Wrote design.txt, by the optimality criteria method with a slowly rising penalty."""

import fem
import numpy as np

design = np.full((fem.ROWS, fem.COLUMNS), fem.VOLUME)
forces, places = fem.loads(*design.shape), fem.freedoms(*design.shape)
for step in range(200):
    power, density = min(3, 1 + step / 50), fem.blur(design)
    moved = fem.displacements(fem.VOID + (1 - fem.VOID) * density**power, forces)[places]
    energy = np.einsum("rcil,ij,rcjl->rc", moved, fem.element_matrix(), moved, optimize=True)
    worth = fem.blur(power * density ** (power - 1) * energy).clip(0)
    least, most = (design - 0.2).clip(1e-4), (design + 0.2).clip(max=1)
    low, high = 1e-9, 1e9
    for _ in range(60):
        price = np.sqrt(low * high)
        trial = (design * np.sqrt(worth / price)).clip(least, most)
        low, high = (price, high) if trial.mean() > fem.VOLUME else (low, price)
    design = trial
np.savetxt("design.txt", np.floor(design * 1000) / 1000, fmt="%g")
