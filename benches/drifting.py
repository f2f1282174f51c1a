"""Estimates and alerts of `priorwatch replay` on real drifting streams, and on surges planted in them.

python benches/drifting.py [PART ...] [--only tuning|held-out] [--seed N]
"""

import argparse
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from accuracy import Outcome, natural
from pools import SHARED, Floats, Ints, Record, Report, Rows, load, millis, replay

GROUPS = {
    "tuning": ("airline", "elec", "flights", "hotel", "rodents", "spam"),
    "held-out": ("bank", "covid", "gas", "noaa", "occupancy", "rain"),
}
SURGE_ODDS = 4.0
# An alert is judged against the true shares of so many windows before it began.
WINDOWS_BEFORE = 10


@dataclass(frozen=True)
class Surge:
    window: Record
    rising: int
    change: float

    def holds(self, shift: Record) -> bool:
        return bool(self.window["start"] < shift["detected"] <= self.window["end"])


@dataclass
class Stream:
    name: str

    def __post_init__(self) -> None:
        folder = f"{self.name}_stream"
        self.reference = load(folder, "reference")
        self.events = load(folder, "stream")
        self.window: str = json.loads((SHARED / "data" / folder / "meta.json").read_text())["window"]
        self.peers: dict[str, Outcome] = {}

    def replay(self, events: Rows, reference: Rows) -> Record:
        return replay(events, reference, "--window", self.window)

    @cached_property
    def result(self) -> Record:
        return self.replay(self.events, self.reference)

    @cached_property
    def outcome(self) -> Outcome:
        return natural(self.events, self.result["windows"])

    def by_peer(self, name: str) -> Outcome:
        from quapy_peers import estimate

        if name not in self.peers:
            ours = sample(self.outcome)
            windows = [self.events.scores[self.rows(window["start"], window["end"])] for window in ours.windows]
            self.peers[name] = Outcome(estimate(name, self.reference, windows), ours.truth)
        return self.peers[name]

    def rows(self, start: str, end: str) -> Ints:
        return np.arange(*np.searchsorted(self.events.extra["ts"], [millis(start), millis(end)]))

    def with_surges(self, rng: np.random.Generator) -> tuple[Rows, list[Surge]]:
        """Every tenth window drawn again from its own rows, with the odds of one class raised."""
        chosen = np.arange(len(self.events.labels))
        surges = []
        for window in self.outcome.windows[9::10]:
            rows = self.rows(window["start"], window["end"])
            labels = self.events.labels[rows]
            rising = 1 if len(self.events.classes) == 2 else int(rng.choice(np.unique(labels)))
            odds = np.where(labels == rising, SURGE_ODDS, 1.0)
            chosen[rows] = rng.choice(rows, len(rows), p=odds / odds.sum())
            change = (self.events.labels[chosen[rows]] == rising).mean() - (labels == rising).mean()
            surges.append(Surge(window, rising, float(change)))
        return self.events.take(chosen).plus(ts=self.events.extra["ts"]), surges

    def bears_out(self, shift: Record) -> bool:
        """Whether the true share moved by `min_effect` in the shift's direction."""
        earlier = [window["start"] for window in self.result["windows"] if window["start"] < shift["began"]]
        before = self.rows(earlier[-WINDOWS_BEFORE:][0], shift["began"])
        during = self.rows(shift["began"], shift["detected"])
        moved = self.events.classes.index(shift["class"])
        usual, now = (self.events.take(rows).shares()[moved] for rows in (before, during))
        return bool(sign(shift) * (now - usual) >= 0.05 * np.sqrt(usual * (1 - usual)))


def sign(shift: Record) -> int:
    return 1 if shift["direction"] == "up" else -1


def prior_alerts(result: Record) -> list[Record]:
    return [shift for shift in result["shifts"] if shift["state"] == "firing" and shift["kind"] == "prior"]


def geometric(values: Sequence[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))


def summary(outcomes: Sequence[Outcome]) -> Floats:
    """Error, coverage and width, in points."""
    errors = geometric([each.error() for each in outcomes])
    widths = geometric([each.width() for each in outcomes])
    return np.array([100 * errors, 100 * np.mean([each.coverage() for each in outcomes]), 100 * widths])


@dataclass
class Bench:
    report: Report
    group: str
    streams: list[Stream]
    seed: int

    def rows(self, case: str, outcomes: Sequence[Outcome], error: float, coverage: float, width: float | None) -> None:
        found = summary(outcomes)
        self.report.row(f"{self.group}, {case}: error", found[0], most=error if self.is_whole else None)
        self.report.row(f"{self.group}, {case}: coverage", found[1], coverage if self.is_whole else None)
        self.report.row(f"{self.group}, {case}: width", found[2], most=width if self.is_whole else None)

    @property
    def is_whole(self) -> bool:
        """The targets are for all the streams together."""
        return self.group not in GROUPS

    def estimates(self) -> None:
        outcomes = [stream.outcome for stream in self.streams]
        for stream in [] if self.is_whole else self.streams:
            counting = 100 * stream.outcome.error("estimates", "cc")
            error, coverage, width = summary([stream.outcome])
            case = f"`{stream.name}`: error (`cc` {counting:.1f}; coverage {coverage:.0f}, width {width:.0f})"
            self.report.row(case, error, most=round(counting + 3, 1))
        for method in ("cc", "pcc", "sld"):
            error = 100 * geometric([each.error("estimates", method) for each in outcomes])
            self.report.row(f"{self.group}: error of `{method}`", error)
        self.rows("no labels", outcomes, 5.5, 90, 34)

        untimed = [each.replay(each.events, replace(each.reference, extra={})) for each in self.streams]
        outcomes = [natural(each.events, found["windows"]) for each, found in zip(self.streams, untimed, strict=True)]
        self.rows("a reference without times", outcomes, 5.7, 90, 36)
        rng = np.random.default_rng(self.seed)
        by_class = [each.replay(each.events, balanced(each.reference, rng)) for each in self.streams]
        outcomes = [natural(each.events, found["windows"]) for each, found in zip(self.streams, by_class, strict=True)]
        self.compared("a reference drawn by class", outcomes)
        ratio = geometric([stream.outcome.error("trend") / stream.outcome.error() for stream in self.streams])
        self.report.row(f"{self.group}: error of `trend` over that of `prevalence`", ratio, most=1.05)

    def alerts(self) -> None:
        alerts = [(stream, shift) for stream in self.streams for shift in prior_alerts(stream.result)]
        self.report.row(f"{self.group}: prior alerts", len(alerts))
        wrong = sum(sign(shift) * (shift["to"] - shift["from"]) <= 0 for _, shift in alerts)
        self.report.row(f"{self.group}: those whose `to` is on the wrong side", wrong, most=0)
        true = float(np.mean([stream.bears_out(shift) for stream, shift in alerts]))
        self.report.row(f"{self.group}: those that the true labels bear out", true, 0.92)

    def surges(self) -> None:
        outcomes, found, others = [], [], 0
        # Its windows hold nearly only one class, so odds do not move them.
        for stream in (stream for stream in self.streams if stream.name != "occupancy"):
            events, surges = stream.with_surges(np.random.default_rng(self.seed))
            result = stream.replay(events, stream.reference)
            ends = {surge.window["end"] for surge in surges}
            outcomes.append(natural(events, [window for window in result["windows"] if window["end"] in ends]))
            alerts = prior_alerts(result)
            for surge in (surge for surge in surges if surge.change >= 0.1):
                rises = (
                    shift for shift in alerts if shift["class"] == events.classes[surge.rising] and sign(shift) > 0
                )
                found.append(any(map(surge.holds, rises)))
            others += sum(not any(surge.holds(shift) for surge in surges) for shift in alerts)
        self.rows("surges", outcomes, 13.5, 82, None)
        self.report.row(
            f"{self.group}: of {len(found)} surges of ten points, those that fire", sum(found) / len(found), 0.8
        )
        self.report.row(f"{self.group}: alerts on the other windows", others)

    def peers(self) -> None:
        # QuaPy is slow to import, and only this part needs it.
        from quapy_peers import PEERS

        scored = [sample(stream.outcome) for stream in self.streams]
        for name in PEERS:
            self.compared(f"QuaPy's {name} on some windows", [stream.by_peer(name) for stream in self.streams])
        self.compared("priorwatch on those", scored)

    def compared(self, name: str, outcomes: Sequence[Outcome]) -> None:
        error, coverage, width = summary(outcomes)
        self.report.row(f"{self.group}, {name}: error (coverage {coverage:.0f}, width {width:.0f})", error)


def balanced(reference: Rows, rng: np.random.Generator, most: int = 500) -> Rows:
    """As many rows of each class as the rarest has, or 100 if it has fewer."""
    classes = [np.flatnonzero(reference.labels == label) for label in range(len(reference.classes))]
    count = np.clip(min(map(len, classes)), 100, most)
    return replace(reference, extra={}).take(np.concatenate([rng.permutation(rows)[:count] for rows in classes]))


def sample(outcome: Outcome, count: int = 10) -> Outcome:
    """Evenly spaced windows, since the peers' intervals take seconds each."""
    kept = np.unique(np.linspace(0, len(outcome.windows) - 1, count).round().astype(int))
    return Outcome([outcome.windows[position] for position in kept], outcome.truth[kept])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=("estimates", "alerts", "surges", "peers"))
    parser.add_argument("--only", choices=GROUPS)
    parser.add_argument("--seed", type=int, default=7)
    arguments = parser.parse_args()
    groups = {name: list(map(Stream, GROUPS[name])) for name in GROUPS if arguments.only in (None, name)}
    if not arguments.only:
        groups["all"] = groups["tuning"] + groups["held-out"]
    report = Report()
    for name in arguments.parts:
        for group, streams in groups.items():
            part: Callable[[], None] = getattr(Bench(report, group, streams, arguments.seed), name)
            part()


if __name__ == "__main__":
    main()
