"""Accuracy, coverage and flags of `priorwatch replay` on real scores whose truth is known.

python benches/accuracy.py [PART ...] [--seed N] [--deals N]
"""

import argparse
import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pools import SHARED, Floats, Ints, Record, Report, Rows, column, load, millis, replay

POOLS = ("airline_lr", "diamonds_rf", "fashion_mlp", "fear_rare_lr", "letter_lr", "shuttle_nb")
draw = runpy.run_path(str(SHARED / "samples.py"))["draw"]


@dataclass
class Outcome:
    windows: Sequence[Record]
    truth: Floats

    def error(self, *keys: str) -> float:
        return float(np.abs(column(self.windows, *(keys or ("prevalence",))) - self.truth).mean())

    def bias(self) -> float:
        """Of the last class, in points."""
        return float(100 * (column(self.windows, "prevalence") - self.truth)[:, -1].mean())

    def coverage(self) -> float:
        lower, upper = column(self.windows, "lower"), column(self.windows, "upper")
        return float(((lower - 1e-8 <= self.truth) & (self.truth <= upper + 1e-8)).mean())

    def width(self) -> float:
        return float((column(self.windows, "upper") - column(self.windows, "lower")).mean())

    def flagged(self, flag: str) -> float:
        return float(np.mean([flag in window["flags"] for window in self.windows]))

    def emd(self, method: str) -> float:
        return float(np.abs(np.cumsum(column(self.windows, "estimates", method) - self.truth, 1)).sum(1).mean())


@dataclass
class Bench:
    report: Report
    seed: int
    deals: int

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.seed)

    def split(self, name: str) -> tuple[Rows, Rows]:
        return load(name, "reference"), load(name, "pool")

    def deal(self, name: str) -> tuple[Rows, Rows]:
        """The rows of a set, dealt afresh into reference and pool."""
        reference, pool = self.split(name)
        extra = {key: np.r_[values, pool.extra[key]] for key, values in reference.extra.items()}
        both = Rows(pool.classes, np.r_[reference.scores, pool.scores], np.r_[reference.labels, pool.labels], extra)
        order = self.rng.permutation(len(both.labels))
        return both.take(order[: len(reference.labels)]), both.take(order[len(reference.labels) :])

    def run(self, reference: Rows, pool: Rows, samples: Sequence[Ints], *flags: str) -> Outcome:
        windows = replay(pool.minutes(samples), reference, *flags)["windows"]
        return Outcome(windows, np.array([pool.take(rows).shares() for rows in samples]))

    def shift(self) -> None:
        splits = [self.split(name) for name in POOLS]
        for size, count, target in ((1_000, 100, 0.0096), (20_000, 20, 0.0058)):
            drawn = [draw(pool.labels, len(pool.classes), size, count, self.seed) for _, pool in splits]
            outcomes = [self.run(*split, samples) for split, samples in zip(splits, drawn, strict=True)]
            for method in ("cc", "acc", "pacc", "sld", "auto"):
                error = np.exp(np.mean([np.log(each.error("estimates", method)) for each in outcomes]))
                self.report.row(
                    f"{size:,} events: error of `{method}`", error, most=target if method == "auto" else None
                )
            coverage = [each.coverage() for each in outcomes]
            self.report.row(f"{size:,} events: coverage", float(np.mean(coverage)), 0.92, 0.98)
            self.report.row(f"{size:,} events: coverage on the worst set", min(coverage))
            ratio = np.mean([each.width() / each.error() for each in outcomes])
            self.report.row(f"{size:,} events: width over error", float(ratio), most=5.5)
            poor = np.mean([each.flagged("poor_fit") for each in outcomes])
            self.report.row(f"{size:,} events: `poor_fit`", float(poor), most=0.05)
            if size == 1_000:
                errors = list(map(quality, (pool for _, pool in splits), drawn, outcomes))
                targets = {"accuracy": 0.018, "precision": 0.05, "recall": 0.045}
                for (name, most), error in zip(targets.items(), np.mean(errors, 0), strict=True):
                    self.report.row(f"Error of the label-free {name}", error, most=most)

    def dealt(self) -> None:
        """A reference's luck stays in all its windows, so intervals can only be judged over many."""
        cases: dict[str, list[list[Outcome]]] = {}
        for deal in range(self.deals):
            for position, name in enumerate(POOLS):
                reference, pool = self.deal(name)
                classes = len(pool.classes)
                mild = pool.shares() * self.rng.lognormal(0, 0.25, (50, classes))
                drawn = {
                    "1,000 events": draw(pool.labels, classes, 1_000, 100, self.seed + deal),
                    "20,000 events": draw(pool.labels, classes, 20_000, 20, self.seed + deal),
                    "mild shifts": [pool.at(self.rng, odds / odds.sum(), 1_000) for odds in mild],
                }
                for case, samples in drawn.items():
                    cases.setdefault(case, [[] for _ in POOLS])[position].append(self.run(reference, pool, samples))
        for case, by_set in cases.items():
            errors, coverages, widths = (
                np.array([np.mean([figure(each) for each in outcomes]) for outcomes in by_set])
                for figure in (Outcome.error, Outcome.coverage, Outcome.width)
            )
            self.report.row(f"Dealt afresh, {case}: error", np.exp(np.log(errors).mean()))
            self.report.row(f"Dealt afresh, {case}: coverage", coverages.mean(), 0.94)
            self.report.row(f"Dealt afresh, {case}: coverage on the worst set", coverages.min(), 0.85)
            self.report.row(f"Dealt afresh, {case}: width over error", (widths / errors).mean())
            poor = np.mean([each.flagged("poor_fit") for outcomes in by_set for each in outcomes])
            self.report.row(f"Dealt afresh, {case}: `poor_fit`", float(poor), most=0.05)

    def rare(self) -> None:
        reference, pool = self.split("fear_rare_lr")
        deals = [self.deal("fear_rare_lr") for _ in range(self.deals)]
        for rate in (0.001, 0.002, 0.005):
            outcome = self.run(reference, pool, [pool.at(self.rng, [1 - rate, rate], 100_000) for _ in range(10)])
            self.report.row(f"Rate of {rate:.1%}: bias in points", outcome.bias(), -0.07, 0.07)
            self.report.row(f"Rate of {rate:.1%}: half-width in points", 50 * outcome.width(), most=0.3)
            self.report.row(f"Rate of {rate:.1%}: coverage", outcome.coverage(), 0.9)
            dealt = [
                self.run(labelled, rest, [rest.at(self.rng, [1 - rate, rate], 100_000) for _ in range(5)])
                for labelled, rest in deals
            ]
            biases = [each.bias() for each in dealt]
            self.report.row(f"Rate of {rate:.1%}, dealt afresh: mean bias in points", float(np.mean(biases)))
            self.report.row(f"Rate of {rate:.1%}, dealt afresh: its deviation", float(np.std(biases)))
            coverage = float(np.mean([each.coverage() for each in dealt]))
            self.report.row(f"Rate of {rate:.1%}, dealt afresh: coverage", coverage, 0.9)

    def thin(self) -> None:
        reference, pool = self.split("letter_lr")
        samples = [pool.draw(self.rng, self.rng.multinomial(7_200, pool.shares())) for _ in range(5)]
        small = [reference.draw(self.rng, 1 + self.rng.multinomial(74, reference.shares())) for _ in range(10)]
        outcomes = [self.run(reference.take(rows), pool, samples) for rows in small]
        ratios = [each.error() / each.error("estimates", "cc") for each in outcomes]
        self.report.row("100 reference rows: error over counting's, mean of 10", float(np.mean(ratios)), most=2)
        self.report.row("100 reference rows: the same, worst of 10", max(ratios))
        self.report.row("100 reference rows: `few_labels`", min(each.flagged("few_labels") for each in outcomes), 1)
        shares = np.r_[0.1, np.full(25, 0.9 / 25)]
        for kept in (1, 3):
            rows = np.r_[np.flatnonzero(reference.labels == 0)[:kept], np.flatnonzero(reference.labels > 0)]
            outcome = self.run(reference.take(rows), pool, [pool.at(self.rng, shares, 7_200) for _ in range(20)])
            case = f"A class of {kept} reference row(s) surges to 10%"
            self.report.row(f"{case}: its estimate", column(outcome.windows, "prevalence")[:, 0].mean())
            self.report.row(f"{case}: `poor_fit`", outcome.flagged("poor_fit"), most=0.15)

    def weighted(self) -> None:
        reference, pool = self.split("fear_rare_lr")
        top = reference.scores[:, 1] > np.quantile(reference.scores[:, 1], 0.95)
        rows = np.r_[np.flatnonzero(top), self.rng.choice(np.flatnonzero(~top), top.sum(), replace=False)]
        biased = reference.take(rows).plus(w=np.where(top[rows], 1.0, 19.0))
        for rate in (0.002, 0.005):
            samples = [pool.at(self.rng, [1 - rate, rate], 100_000) for _ in range(10)]
            case = f"Reference drawn by score, rate of {rate:.1%}: bias in points"
            self.report.row(f"{case}, without weights", self.run(biased, pool, samples).bias())
            self.report.row(case, self.run(biased, pool, samples, "--weight", "w").bias(), -0.07, 0.07)
        events = pool.minutes([self.rng.permutation(samples[0])])
        warned = ["drawn by score" in replay(events, each)["stderr"] for each in (biased, reference)]
        self.report.row("Reference drawn by score: warned of, and the sound one not", warned == [True, False], 1)

    def canary(self) -> None:
        reference, pool = self.split("fear_rare_lr")
        events = pool.minutes([pool.at(self.rng, [0.998, 0.002], 100_000) for _ in range(20)])
        canary = self.rng.random(len(events.labels)) < 0.1
        scores = np.where(canary[:, None], raised(events).scores, events.scores)
        mixed = replace(events, scores=scores).plus(model=np.where(canary, "b", "a"))
        level = column(replay(events, reference)["windows"], "prevalence")[:, 1].mean()
        blind = replay(mixed, reference)
        aware = replay(mixed, {"a": reference, "b": raised(reference)}, "--version-field", "model")
        moved = [100 * (column(each["windows"], "prevalence")[:, 1].mean() - level) for each in (blind, aware)]
        self.report.row("Canary on 10% of traffic: move in points, without `version_field`", moved[0])
        self.report.row("Canary on 10% of traffic: move in points", moved[1], -0.03, 0.03)

    def segments(self) -> None:
        reference, stream = load("flights_stream", "reference"), load("flights_stream", "stream")
        order = self.rng.permutation(len(stream.labels))
        dealt, pool = stream.take(order[:10_000]), stream.take(order[10_000:])
        dealt = replace(dealt, extra={key: dealt.extra[key] for key in ("origin", "carrier")})
        shifted = pool.minutes([pool.at(self.rng, [1 - late, late], 5_000) for late in np.linspace(0.05, 0.8, 40)])
        for case, events, labelled, window in (
            ("prior shift", shifted, dealt, "1m"),
            ("drift", stream, reference, "1d"),
        ):
            for key in ("origin", "carrier"):
                windows = replay(events, labelled, "--window", window, "--segment", key)["windows"]
                outcomes = [
                    natural(
                        events.take(events.extra[key] == value), [w for w in windows if w["segment"] == {key: value}]
                    )
                    for value in np.unique(events.extra[key])
                ]
                truth = np.concatenate([each.truth for each in outcomes if each.windows])
                outcome = Outcome([window for each in outcomes for window in each.windows], truth)
                self.report.row(f"Flights by {key}, {case}: error of `cc`", outcome.error("estimates", "cc"))
                self.report.row(f"Flights by {key}, {case}: error of `auto`", outcome.error())
                self.report.row(f"Flights by {key}, {case}: coverage", outcome.coverage())

    def audit(self) -> None:
        reference, stream = load("flights_stream", "reference"), load("flights_stream", "stream")
        sample = stream.take(self.rng.random(len(stream.labels)) < 0.05)
        outcome = natural(stream, replay(stream, reference, "--window", "1d", audit=sample)["windows"])
        self.report.row("Audit labels on 5% of flights: error", outcome.error(), most=0.032)
        self.report.row("Audit labels on 5% of flights: coverage", outcome.coverage(), 0.9)
        flagged = stream.take((stream.scores[:, 1] > 0.5) & (self.rng.random(len(stream.labels)) < 0.25))
        outcome = natural(stream, replay(stream, reference, "--window", "1d", audit=flagged)["windows"])
        self.report.row("Audit labels on flagged flights only: `biased_audit`", outcome.flagged("biased_audit"))

    def ordinal(self) -> None:
        reference, pool = self.split("diamonds_rf")
        centres, widths = self.rng.uniform(0, 4, (500, 1)), self.rng.uniform(1, 2.5, (500, 1))
        bells = np.exp(-((np.arange(5) - centres) ** 2) / (2 * widths**2))
        smooth = [pool.at(self.rng, bell / bell.sum(), 200) for bell in bells]
        cases = (
            ("Smooth shares, 200 events", smooth, {"pacc": 0.18, "sld": 0.12}),
            ("Any shares, 200 events", draw(pool.labels, 5, 200, 300, self.seed), {"pacc": None, "sld": None}),
            ("Any shares, 20,000 events", draw(pool.labels, 5, 20_000, 20, self.seed), {"pacc": -0.05, "sld": -0.05}),
        )
        for case, samples, targets in cases:
            outcome = self.run(reference, pool, samples, "--task", "ordinal")
            for method, least in targets.items():
                self.report.row(
                    f"{case}: EMD saved by `o-{method}`", 1 - outcome.emd(f"o-{method}") / outcome.emd(method), least
                )
            means, truth = column(outcome.windows, "mean"), outcome.truth @ np.arange(5)
            self.report.row(
                f"{case}: coverage of the mean grade", ((means[:, 1] <= truth) & (truth <= means[:, 2])).mean()
            )

    def multilabel(self) -> None:
        reference, pool = self.split("emotions_multilabel")
        truths = np.column_stack([pool.extra[f"y_{label}"] for label in pool.classes])
        by_label = [replace(pool, labels=applies.astype(np.int64)) for applies in truths.T]
        samples = [
            by_label[i % 7].at(self.rng, [1 - share, share], 1_000) for i, share in enumerate(self.rng.random(350))
        ]
        windows = replay(pool.minutes(samples), reference, "--task", "multilabel")["windows"]
        outcome = Outcome(windows, np.array([truths[rows].mean(0) for rows in samples]))
        self.report.row("Multi-label: error of `cc`", outcome.error("estimates", "cc"))
        self.report.row(
            "Multi-label: error of `auto` over it", outcome.error() / outcome.error("estimates", "cc"), most=0.27
        )
        self.report.row("Multi-label: coverage", outcome.coverage(), 0.9)

    def sampled(self) -> None:
        moves = []
        for name in ("airline_lr", "diamonds_rf", "fashion_mlp", "letter_lr"):
            reference, pool = self.split(name)
            # Five copies of 60,000 events have the same SLD as one, and are past the cap.
            samples = draw(pool.labels, len(pool.classes), 60_000, 3, self.seed)
            whole, copied = (self.run(reference, pool, [np.tile(rows, n) for rows in samples]) for n in (1, 5))
            assert copied.flagged("sampled") == 1 and whole.flagged("sampled") == 0
            for method in ("sld", "auto"):
                moves.append(
                    np.abs(np.subtract(*(column(o.windows, "estimates", method) for o in (whole, copied)))).max()
                )
        self.report.row("Sampling at 300,000 events: largest move of `sld`", max(moves[::2]), most=0.002)
        self.report.row("Sampling at 300,000 events: largest move of `auto`", max(moves[1::2]), most=0.002)


def raised(rows: Rows) -> Rows:
    """Two-class scores with 0.3 added to the logit."""
    odds = rows.scores * [1, np.exp(0.3)]
    return replace(rows, scores=odds / odds.sum(1, keepdims=True))


def natural(stream: Rows, windows: Sequence[Record]) -> Outcome:
    """The windows of at least 100 events, with their true shares."""
    windows = [window for window in windows if window["events"] >= 100]
    spans = [np.searchsorted(stream.extra["ts"], [millis(w["start"]), millis(w["end"])]) for w in windows]
    return Outcome(windows, np.array([stream.take(np.arange(*span)).shares() for span in spans]))


def quality(pool: Rows, samples: Sequence[Ints], outcome: Outcome) -> list[float]:
    """The mean error of the estimated accuracy, precision and recall."""
    tables = np.zeros((len(samples), len(pool.classes), len(pool.classes)))
    for table, rows in zip(tables, samples, strict=True):
        np.add.at(table, (pool.labels[rows], pool.scores[rows].argmax(1)), 1)
    right = np.diagonal(tables, axis1=1, axis2=2)
    accuracy = np.array([window["accuracy"] for window in outcome.windows]) - right.sum(1) / tables.sum((1, 2))
    with np.errstate(invalid="ignore"):
        rates = [
            column(outcome.windows, key) - right / tables.sum(axis) for key, axis in (("precision", 1), ("recall", 2))
        ]
    return [float(np.nanmean(np.abs(errors))) for errors in (accuracy, *rates)]


def main() -> None:
    names = (
        "shift",
        "dealt",
        "rare",
        "thin",
        "weighted",
        "canary",
        "segments",
        "audit",
        "ordinal",
        "multilabel",
        "sampled",
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=names)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--deals", type=int, default=20, help="how often to deal each set afresh")
    arguments, report = parser.parse_args(), Report()
    for name in arguments.parts:
        part: Callable[[], None] = getattr(Bench(report, arguments.seed, arguments.deals), name)
        part()


if __name__ == "__main__":
    main()
