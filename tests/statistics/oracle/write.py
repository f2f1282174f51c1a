"""Writes seeded inputs, and the textbook methods' answers for them, beside this file. Needs only NumPy.

Nothing here shares an algorithm with priorwatch: least squares tries every face of the simplex, SLD is the
paper's EM, and its ordinal form is exponentiated gradient ascent.
"""

import itertools
import json
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
NAMES = "abcde"


def draw(rng, counts):
    """Scores in whole thousandths, none of them 0 and none tied for the top, with their true classes."""
    classes = len(counts)
    labels = np.repeat(np.arange(classes), counts)
    odds = np.exp(1.5 * (rng.normal(size=(len(labels), classes)) + 1.5 * np.eye(classes)[labels]))
    thousandths = 1 + np.floor(990 * odds / odds.sum(axis=1, keepdims=True))
    thousandths[np.arange(len(labels)), odds.argmax(axis=1)] += 1000 - thousandths.sum(axis=1)
    return thousandths / 1000, labels


def save(name, scores, **columns):
    header = [f"p_{name}" for name in NAMES[: scores.shape[1]]] + list(columns)
    rows = [header, *zip(*scores.T, *columns.values(), strict=True)]
    (HERE / name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def least_squares(matrix, seen, penalty):
    """The p on the simplex that minimises |seen - matrix p|² + pᵀ penalty p / 2."""
    classes = matrix.shape[1]
    candidates = []
    for size in range(1, classes + 1):
        for face in map(list, itertools.combinations(range(classes), size)):
            system = np.ones((size + 1, size + 1))
            system[:size, :size] = (2 * matrix.T @ matrix + penalty)[np.ix_(face, face)]
            system[size, size] = 0
            shares = np.zeros(classes)
            shares[face] = np.linalg.solve(system, np.append(2 * (matrix.T @ seen)[face], 1))[:size]
            if shares.min() >= 0:
                candidates.append(shares)
    return min(candidates, key=lambda p: np.sum((seen - matrix @ p) ** 2) + p @ penalty @ p / 2)


def sld(scores, prior):
    shares = prior
    for _ in range(20_000):
        moved = scores * shares / prior
        shares = (moved / moved.sum(axis=1, keepdims=True)).mean(axis=0)
    return shares


def ordinal_sld(scores, prior, penalty):
    """The p that maximises the mean log-likelihood less pᵀ penalty p / 2."""
    ratios = scores / prior
    shares = prior
    for _ in range(20_000):
        gradient = (ratios / (ratios @ shares)[:, None]).mean(axis=0) - penalty @ shares
        shares = shares * np.exp(0.2 * gradient)
        shares /= shares.sum()
    return shares


def case(name, seed, reference_counts, event_counts, weighted=False, tau=None):
    rng = np.random.default_rng(seed)
    classes = len(reference_counts)
    reference, labels = draw(rng, reference_counts)
    events, _ = draw(rng, event_counts)
    weights = rng.integers(1, 6, len(labels)) if weighted else np.ones(len(labels))
    save(f"{name}-events.csv", events)
    save(f"{name}-reference.csv", reference, label=[NAMES[c] for c in labels], **({"w": weights} if weighted else {}))

    def class_means(values):
        means = [np.average(values[labels == c], axis=0, weights=weights[labels == c]) for c in range(classes)]
        return np.column_stack(means)

    def decisions(scores):
        return np.eye(classes)[scores.argmax(axis=1)]

    prior = np.bincount(labels, weights) / weights.sum()
    estimates = {"cc": decisions(events).mean(axis=0), "pcc": events.mean(axis=0), "sld": sld(events, prior)}
    penalties = {"": np.zeros((classes, classes))}
    arguments = f"{name}-events.csv --reference {name}-reference.csv --calibration none"
    if weighted:
        arguments += " --weight w"
    if tau:
        arguments += f" --task ordinal --tau {tau}"
        differences = np.diff(np.eye(classes), n=2, axis=0)
        penalties["o-"] = tau * differences.T @ differences
        estimates["o-sld"] = ordinal_sld(events, prior, penalties["o-"])
    for prefix, penalty in penalties.items():
        estimates[prefix + "acc"] = least_squares(class_means(decisions(reference)), estimates["cc"], penalty)
        estimates[prefix + "pacc"] = least_squares(class_means(reference), estimates["pcc"], penalty)
    named = {method: dict(zip(NAMES, shares.round(9), strict=False)) for method, shares in estimates.items()}
    return {"arguments": arguments, "estimates": named}


if __name__ == "__main__":
    cases = [
        case("binary", 1, [60, 30], [20, 60]),
        case("weighted", 2, [30, 30, 20], [10, 20, 40], weighted=True),
        case("absent", 3, [20, 20, 20, 20], [50, 0, 20, 0]),
        case("ordinal", 4, [20] * 5, [5, 25, 10, 25, 5], tau=0.1),
    ]
    (HERE / "answers.json").write_text(json.dumps(cases, indent=1) + "\n")
