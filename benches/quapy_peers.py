"""QuaPy's quantifiers with their intervals, on scores that a classifier has already given."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpyro
from quapy.method.aggregative import EMQ, KDEyML
from quapy.method.confidence import AggregativeBootstrap, BayesianCC
from sklearn.base import BaseEstimator, ClassifierMixin

from pools import Floats, Ints, Record, Rows

# KDEy compares every event with every labelled row, in every bootstrap sample.
MOST_ROWS = 2_000
BOOTSTRAP_SAMPLES = 50

# NumPyro's checks of QuaPy's NumPy arrays fail while JAX traces them.
numpyro.enable_validation(False)


class Given(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose features are its scores."""

    def fit(self, _: Floats, labels: Ints) -> "Given":
        self.classes_ = np.unique(labels)
        return self

    def predict_proba(self, scores: Floats) -> Floats:
        return scores

    def predict(self, scores: Floats) -> Ints:
        return np.asarray(scores.argmax(1))


def bootstrapped(quantifier: Any) -> Any:
    return AggregativeBootstrap(quantifier, n_test_samples=BOOTSTRAP_SAMPLES, random_state=0)


PEERS: dict[str, Callable[[Given, tuple[Floats, Ints]], Any]] = {
    "SLD with calibration": lambda given, rows: bootstrapped(
        EMQ(given, fit_classifier=False, val_split=rows, calib="bcts", on_calib_error="backup")
    ),
    "KDEy": lambda given, rows: bootstrapped(KDEyML(given, fit_classifier=False, val_split=rows)),
    "Bayesian CC": lambda given, rows: BayesianCC(given, fit_classifier=False, val_split=rows),
}


def estimate(peer: str, reference: Rows, windows: Sequence[Floats]) -> list[Record]:
    """A record for each window of scores, with the fields of priorwatch's."""
    rng = np.random.default_rng(0)
    if peer == "KDEy":
        reference = reference.take(thinned(reference.labels, rng))
        windows = [rng.permutation(scores)[:MOST_ROWS] for scores in windows]
    rows = reference.scores.clip(1e-12), reference.labels
    quantifier = PEERS[peer](Given().fit(*rows), rows).fit(*rows)
    records = []
    for scores in windows:
        shares, region = quantifier.predict_conf(scores.clip(1e-12))
        fields = {"prevalence": shares, "lower": region.I_low, "upper": region.I_high}
        records.append({name: dict(zip(reference.classes, values, strict=True)) for name, values in fields.items()})
    return records


def thinned(labels: Ints, rng: np.random.Generator) -> Ints:
    """At most `MOST_ROWS` of each class."""
    return np.concatenate([rng.permutation(np.flatnonzero(labels == c))[:MOST_ROWS] for c in np.unique(labels)])
