"""Yager's t-norm, as a coderung plugin."""

import numpy as np
from numpy.typing import NDArray

from coderung.hookspecs import Register, hookimpl

Floats = NDArray[np.float64]


def yager(x: Floats, y: Floats, p: float = 2.0) -> Floats:
    """Yager's t-norm, for p > 0. It nears min(x, y) as p grows."""
    if p <= 0:
        raise ValueError("tnorm.p must be above 0")
    distance = ((1 - x) ** p + (1 - y) ** p) ** (1 / p)
    return np.maximum(1 - distance, 0)


@hookimpl
def register_tnorms(register: Register) -> None:
    register("yager", yager)
