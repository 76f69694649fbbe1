"""The problems, the classifier and the score, as the verifier has them."""

import numpy as np

POOL, TEST, DIMENSIONS, CLASSES, CLUSTERS, LABELS, PROBLEMS = 2000, 2000, 12, 8, 32, 40, 20


def problem(seed):
    """The pool and its labels, then the test points and theirs.

    Clusters differ widely in size, and a tenth of the pool is scattered, with labels at random.
    """
    random = np.random.RandomState(seed)
    centres = random.normal(0, 1.6, (CLUSTERS, DIMENSIONS))
    shapes = random.normal(0, 0.3, (CLUSTERS, DIMENSIONS, DIMENSIONS))
    shapes *= random.uniform(0.5, 1.5, (CLUSTERS, 1, 1))
    shares = random.lognormal(0, 1.1, CLUSTERS)
    clusters = random.choice(CLUSTERS, POOL + TEST, p=shares / shares.sum())
    offsets = random.normal(size=(POOL + TEST, DIMENSIONS))
    points = centres[clusters] + np.einsum("nij,nj->ni", shapes[clusters], offsets)
    labels = clusters % CLASSES
    strays = random.choice(POOL, POOL // 10, replace=False)
    points[strays] = random.normal(0, 2.2, (len(strays), DIMENSIONS))
    labels[strays] = random.randint(CLASSES, size=len(strays))
    return points[:POOL], labels[:POOL], points[POOL:], labels[POOL:]


def classify(known, labels, points):
    """Each point gets the label of the nearest known one."""
    return labels[((known**2).sum(axis=1) - 2 * points @ known.T).argmin(axis=1)]


def accuracy(seed, choose):
    pool, labels, test, truth = problem(seed)
    asked = []
    for _ in range(LABELS):
        asked.append(choose(pool.copy(), list(asked), labels[asked].tolist()))
    right = classify(pool[asked], labels[asked], test) == truth
    return 100 * float(np.mean([right[truth == label].mean() for label in np.unique(truth)]))


if __name__ == "__main__":
    from strategy import choose

    print(f"score {np.mean([accuracy(seed, choose) for seed in range(PROBLEMS)]):.2f}")
