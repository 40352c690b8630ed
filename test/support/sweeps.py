"""`make test` samples the long lists of cases, and `make sweep` runs them whole."""

import os
from itertools import cycle, islice, product

import pytest

#: The number of random seeds in a sweep, or 0 outside one.
SWEEP = int(os.environ.get("MB_DYNAMICS_SEEDS", 0))

long_test = pytest.mark.skipif(not SWEEP, reason="takes long: run `make sweep`")


def seeds(usual):
    return range(SWEEP or usual)


def combinations(*axes):
    """All of them in a sweep; otherwise just enough for each value of each axis to occur."""
    if SWEEP:
        return list(product(*axes))
    return list(islice(zip(*map(cycle, axes), strict=False), max(map(len, axes))))


def sampled(cases, usual=1):
    """All of them in a sweep; otherwise the first few."""
    return list(cases)[: None if SWEEP else usual]
