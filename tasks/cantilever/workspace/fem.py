"""The cantilever's finite-element model: plane stress, on square bilinear elements."""

import sys

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import convolve

ROWS, COLUMNS = 40, 120
VOLUME = 0.35
POISSON = 0.3
VOID = 1e-6  # the stiffness of an empty element
_BLUR = np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]]) / 16


def element_matrix():
    """Corners run top left, bottom left, top right, bottom right, and y is down."""
    elastic = np.array([[1, POISSON, 0], [POISSON, 1, 0], [0, 0, (1 - POISSON) / 2]])
    x, y = np.array([-1, -1, 1, 1]), np.array([-1, 1, -1, 1])
    matrix = np.zeros((8, 8))
    for u, v in zip(x / np.sqrt(3), y / np.sqrt(3), strict=True):
        strain = np.zeros((3, 8))
        strain[0, 0::2] = strain[2, 1::2] = x * (1 + y * v) / 2
        strain[1, 1::2] = strain[2, 0::2] = y * (1 + x * u) / 2
        matrix += strain.T @ elastic @ strain / 4
    return matrix / (1 - POISSON**2)


def freedoms(rows, columns):
    """Each element's eight degrees of freedom. Nodes are numbered down each column in turn."""
    first = np.arange(rows)[:, None] + (rows + 1) * np.arange(columns)
    nodes = first[..., None] + [0, 1, rows + 1, rows + 2]
    return (2 * nodes[..., None] + [0, 1]).reshape(rows, columns, 8)


def loads(rows, columns):
    """A column for each case: a unit force downward, spread over five nodes."""
    forces = np.zeros((columns + 1, rows + 1, 2, 2))
    forces[columns, rows // 2 - 2 : rows // 2 + 3, 1, 0] = 0.2
    forces[columns // 2 - 2 : columns // 2 + 3, 0, 1, 1] = 0.2
    return forces.reshape(-1, 2)


def displacements(stiffness, forces):
    rows, columns = stiffness.shape
    places, matrix = freedoms(rows, columns).reshape(-1, 8), element_matrix()
    bands = np.zeros((2 * rows + 6, len(forces)))
    for i, j in zip(*np.tril_indices(8), strict=True):
        bands[places[0, i] - places[0, j], places[:, j]] += stiffness.ravel() * matrix[i, j]
    clamped, result = 2 * (rows + 1), np.zeros_like(forces)
    result[clamped:] = solveh_banded(bands[:, clamped:], forces[clamped:], lower=True)
    return result


def blur(design):
    """It keeps the mean."""
    return convolve(design, _BLUR, mode="reflect")


def compliance(design):
    forces = loads(*design.shape)
    return float(np.sum(forces * displacements(VOID + (1 - VOID) * blur(design) ** 3, forces)))


def read_design(path):
    try:
        with open(path) as file:
            lines = [line.replace(",", " ").split() for line in file.read(10**6).splitlines()]
        design = np.array([line for line in lines if line], dtype=float)
    except (OSError, ValueError):
        design = np.zeros(0)
    if design.shape != (ROWS, COLUMNS):
        raise ValueError(f"design.txt must hold {ROWS} lines of {COLUMNS} numbers.")
    if not np.all((design >= 0) & (design <= 1)):
        raise ValueError("Every density must be from 0 to 1.")
    if design.mean() > VOLUME + 1e-9:
        raise ValueError(f"The mean density is {design.mean():.9g}, and may be {VOLUME}.")
    # What the allowance for rounding let through is taken off again.
    return design * VOLUME / max(VOLUME, design.mean())


def score(design):
    return compliance(np.full(design.shape, VOLUME)) / compliance(design)


if __name__ == "__main__":
    try:
        print(f"score {score(read_design('design.txt')):.6f}")
    except ValueError as fault:
        sys.exit(str(fault))
