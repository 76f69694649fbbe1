"""Greedy medoids of the pool's dense points, weighted so that small clusters count too."""

import numpy as np
from scipy.spatial.distance import cdist

plan = []


def choose(pool, asked, labels):
    if not asked:
        distances = cdist(pool, pool).astype(np.float32)
        reach = np.partition(distances, 5, axis=1)[:, 5]
        dense = np.flatnonzero(reach < np.quantile(reach, 0.88))
        distances = distances[np.ix_(dense, dense)] ** 2
        weights = (distances < 25).sum(axis=1).astype(np.float32) ** -0.5
        candidates = distances[::2]
        nearest = np.full(len(dense), distances.max())
        plan.clear()
        for _ in range(40):
            best = (np.minimum(candidates, nearest) @ weights).argmin()
            nearest = np.minimum(nearest, candidates[best])
            plan.append(dense[2 * best])
    return plan[len(asked)]
