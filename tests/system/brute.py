"""The five textbook methods for two classes, computed from every event with no summary in between."""

import numpy as np
from numpy.typing import NDArray

from streams import Rows

Floats = NDArray[np.float64]


def estimates(reference: Rows, scores: Floats, groups: NDArray[np.int64]) -> dict[str, Floats]:
    """The share of the second class in each group of events, by method."""

    def mean(values: Floats) -> Floats:
        return np.asarray(np.bincount(groups, values) / np.bincount(groups), dtype=np.float64)

    def adjusted(on_events: Floats, on_reference: Floats) -> Floats:
        false, true = (on_reference[reference.labels == label].mean() for label in (0, 1))
        return np.asarray(np.clip((mean(on_events) - false) / (true - false), 0, 1))

    soft, known = (each[:, 1] / each.sum(axis=1) for each in (scores, reference.scores))
    hard, decided = ((each > 0.5).astype(np.float64) for each in (soft, known))

    # SLD converges to the maximum of a concave likelihood, so bisect on the sign of its slope.
    prior = reference.labels.mean()
    positive, negative = soft / prior, (1 - soft) / (1 - prior)
    sld = np.full(groups.max() + 1, 0.5)
    for halving in range(2, 40):
        share = sld[groups]
        sld += np.sign(mean((positive - negative) / (share * positive + (1 - share) * negative))) / 2**halving

    return {
        "cc": mean(hard),
        "pcc": mean(soft),
        "acc": adjusted(hard, decided),
        "pacc": adjusted(soft, known),
        "sld": sld,
    }
