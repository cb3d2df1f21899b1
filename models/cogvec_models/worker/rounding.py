"""Weights as int8, such that the fastest kernel is exact on any CPU."""

import numpy as np
from numpy.typing import NDArray

from cogvec_models.engines import Floats


def round_in_pairs(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """A matrix as int8, and a scale for each of its columns.

    x86 without VNNI adds the products of rows 2n and 2n + 1 in 16 bits. That cannot overflow while
    the two weights add up to 128 at most. It costs a third of a bit, where 7-bit weights cost one.
    """
    pairs = weights[:-1:2] + weights[1::2]
    largest = np.abs(np.concatenate([weights, pairs])).max(axis=0)
    scales = np.where(largest, largest / 127, 1).astype(np.float32)
    return np.rint(weights / scales).astype(np.int8), scales
