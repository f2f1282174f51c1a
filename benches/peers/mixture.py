"""SLD in NumPy (Saerens, Latinne and Decaestecker, 2002), for the Python peers."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def sld(scores: Floats, prior: Floats) -> list[float]:
    """EM as two matrix-vector products a pass."""
    shares = prior
    for _ in range(1_000):
        ratios = shares / prior
        before, shares = shares, ratios * ((1 / (scores @ ratios)) @ scores) / len(scores)
        if np.abs(shares - before).max() < 1e-6:
            break
    return [float(share) for share in shares]
