"""A starting point: the pool is in no order, so its first points are a random sample."""


def choose(pool, asked, labels):
    return len(asked)
