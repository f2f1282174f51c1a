"""The trend and the shift detector of `priorwatch replay`, beside PSI and River's ADWIN on the same streams.

python benches/shifts.py [PART ...] [--seed N]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from river.drift import ADWIN

from pools import MINUTE, START, Floats, Record, Report, Rows, column, load, millis, replay

SETS = ("shuttle_nb", "fear_rare_lr", "letter_lr")
STEADY = 500
EVENTS = 100
PSI_BATCH = 5_000


def with_last(pool: Rows, rates: Floats) -> Floats:
    """Shares minute by minute: the last class at these rates, the others in the pool's proportions."""
    others = pool.shares()[:-1] / pool.shares()[:-1].sum()
    return np.column_stack([np.outer(1 - rates, others), rates])


def fired(result: Record, kind: str = "prior") -> list[Record]:
    return [shift for shift in result["shifts"] if shift["state"] == "firing" and shift["kind"] == kind]


@dataclass
class Bench:
    report: Report
    rng: np.random.Generator

    def stream(self, pool: Rows, rates: Floats, size: int = EVENTS) -> Rows:
        """Each minute's events drawn independently at that minute's rate."""
        chance = np.cumsum(with_last(pool, rates), 1)
        labels = (self.rng.random((len(rates), size, 1)) > chance[:, None, :-1]).sum(2).ravel()
        rows = np.empty(len(labels), dtype=np.int64)
        rows[np.argsort(labels, kind="stable")] = pool.draw(self.rng, np.bincount(labels, minlength=len(pool.classes)))
        return pool.minutes(list(rows.reshape(len(rates), size)))

    def trend(self) -> None:
        minutes = np.arange(2_000)
        shapes = {
            "steady": (np.ones(len(minutes)), 0.35),
            "wave": (1 + np.sin(minutes * np.pi / 100) / 2, 0.5),
            "doubling and halving": (1.0 + minutes // 100 % 2, 0.5),
        }
        for name in SETS:
            reference, pool = load(name, "reference"), load(name, "pool")
            for shape, (factors, most) in shapes.items():
                rates = pool.shares()[-1] * factors
                windows = replay(self.stream(pool, rates), reference)["windows"]
                trend, window = (
                    np.abs(column(windows, key)[100:, -1] - rates[100:]).mean() for key in ("trend", "prevalence")
                )
                self.report.row(f"Trend error over window error: `{name}`, {shape}", trend / window, most=most)

    def quiet(self) -> None:
        days, alerts = 30, 0
        for name in SETS:
            reference, pool = load(name, "reference"), load(name, "pool")
            for _ in range(days // 10):
                result = replay(self.stream(pool, np.full(14_400, pool.shares()[-1])), reference)
                alerts += len(fired(result)) + len(fired(result, "scores"))
        self.report.row(f"False alerts in {3 * days} steady days", alerts, most=3)

    def delay(self) -> None:
        for name, before, after, most in (
            ("shuttle_nb", 0.2, 0.25, 4_000),
            ("fear_rare_lr", 0.02, 0.05, 2_500),
            ("letter_lr", 1 / 26, 2 / 26, 2_000),
        ):
            reference, pool = load(name, "reference"), load(name, "pool")
            streams = [self.stream(pool, np.r_[np.full(STEADY, before), np.full(250, after)]) for _ in range(41)]
            case = f"`{name}` {before:.3f} to {after:.3f}: median events to detect"
            usual = float(np.median([ours(each, reference) for each in streams]))
            self.report.row(case, usual, most=most)
            if len(pool.classes) > 2:
                continue
            # At this setting a false alarm in 50,000 events has a chance of at most 10 %.
            lax = float(np.median([ours(each, reference, "--false-alarm-every", "79h") for each in streams]))
            calm = [self.stream(pool, np.full(2 * STEADY, before)).scores[:, 1] for _ in range(41)]
            bar = np.quantile([psi(scores).max() for scores in calm], 0.9)
            delays = [PSI_BATCH * (1 + np.r_[psi(each.scores[:, 1]) > bar, True].argmax()) for each in streams]
            adwins = [adwin(each.scores[:, 1]) for each in streams]
            self.report.row(f"{case}, PSI at a 10% chance of a false alarm", float(np.median(delays)))
            self.report.row(f"{case}, ADWIN at its default", float(np.median([delay for delay, _ in adwins])))
            chance = float(np.mean([false for _, false in adwins]))
            self.report.row(f"`{name}`: ADWIN's chance of a false alarm", chance)
            self.report.row(f"{case}, ours at PSI's rate, over PSI's", lax / float(np.median(delays)), most=0.5)
            peer = float(np.median([delay for delay, _ in adwins]))
            every = f"{STEADY / max(chance, STEADY / 43_200):.0f}m"
            alike = float(np.median([ours(each, reference, "--false-alarm-every", every) for each in streams]))
            self.report.row(f"{case}, ours at ADWIN's rate (one in {every}), over ADWIN's", alike / peer, most=1)

    def effect(self) -> None:
        for factor, size, minutes, least, most in (
            (2.0, EVENTS, 3_000, 1, None),
            (0.45, 100_000, 60, None, 0),
            (1.25, 100_000, 60, 1, None),
        ):
            found = []
            for name, sign in ((name, sign) for name in SETS[:2] for sign in (1, -1)):
                reference, pool = load(name, "reference"), load(name, "pool")
                rate, steady = pool.shares()[-1], STEADY if size == EVENTS else 40
                moved = rate + sign * factor * 0.05 * np.sqrt(rate * (1 - rate))
                events = self.stream(pool, np.r_[np.full(steady, rate), np.full(minutes, moved)], size)
                found.append(bool(fired(replay(events, reference))))
            self.report.row(
                f"A change of {factor} `min_effect`, {size:,} events a minute: found",
                float(np.mean(found)),
                least,
                most,
            )

    def scores(self) -> None:
        alone = []
        for name in SETS:
            reference, pool = load(name, "reference"), load(name, "pool")
            events = self.stream(pool, np.full(200, pool.shares()[-1]), 1_000)
            late = (events.extra["ts"] >= START + 150 * MINUTE)[:, None]
            flatter = np.sqrt(events.scores) / np.sqrt(events.scores).sum(1, keepdims=True)
            stuck = np.where(
                self.rng.random(late.shape) < 0.2, np.full(len(pool.classes), 1 / len(pool.classes)), events.scores
            )
            for changed in (flatter, stuck):
                result = replay(replace(events, scores=np.where(late, changed, events.scores)), reference)
                alone.append((len(fired(result, "scores")), len(fired(result))) == (1, 0))
        self.report.row("A new model or a stuck feature: one `scores` alert and no other", float(np.mean(alone)), 1)

    def flights(self) -> None:
        stream, reference = load("flights_stream", "stream"), load("flights_stream", "reference")
        result = replay(stream, reference, "--window", "1h", "--season", "1d", "--timezone", "America/New_York")
        self.report.row("Flights: prior alerts in 44 weeks", len(fired(result)), most=30)
        storms = {"03-08", "06-13", "07-01", "12-10", "12-17"}
        begun = {local_day(shift["detected"]) for shift in fired(result)}
        self.report.row("Flights: of the five storm days, those on which one begins", len(begun & storms), 5)
        ended = [shift for shift in result["shifts"] if shift["kind"] == "prior" and "ended" in shift]
        during = [any(local_day(s["detected"]) <= day <= local_day(s["ended"]) for s in ended) for day in storms]
        self.report.row("Flights: those on which one fires", sum(during), 5)
        self.report.row("Flights: `scores` alerts", len(fired(result, "scores")), most=5)


def local_day(instant: str) -> str:
    """The month and day in New York's standard time."""
    return str(np.datetime64(millis(instant) - 300 * MINUTE, "ms"))[5:10]


def ours(events: Rows, reference: Rows, *flags: str) -> float:
    """Events from the change to the first alert after it for the right class."""
    shifts = [shift for shift in fired(replay(events, reference, *flags)) if shift["class"] == events.classes[-1]]
    delays = [(millis(shift["detected"]) - START) / MINUTE - STEADY for shift in shifts]
    return EVENTS * min((delay for delay in delays if delay > 0), default=np.inf)


def psi(scores: Floats) -> Floats:
    """The population stability index of each batch after the steady stretch, over that stretch's deciles."""
    steady, later = scores[: STEADY * EVENTS], scores[STEADY * EVENTS :].reshape(-1, PSI_BATCH)
    edges = np.unique(np.quantile(steady, np.linspace(0, 1, 11)[1:-1]))
    shares = [
        np.bincount(np.searchsorted(edges, each), minlength=len(edges) + 1) / len(each) + 1e-6
        for each in (steady, *later)
    ]
    return np.array([((batch - shares[0]) * np.log(batch / shares[0])).sum() for batch in shares[1:]])


def adwin(scores: Floats) -> tuple[float, bool]:
    """Events from the change to the first alarm after it, and whether there was one before."""
    detector, false_alarm = ADWIN(), False
    for position, score in enumerate(scores.tolist(), 1 - STEADY * EVENTS):
        detector.update(score)
        if detector.drift_detected and position > 0:
            return position, false_alarm
        false_alarm |= detector.drift_detected
    return np.inf, false_alarm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=("trend", "quiet", "delay", "effect", "scores", "flights"))
    parser.add_argument("--seed", type=int, default=7)
    arguments, report = parser.parse_args(), Report()
    for name in arguments.parts:
        part: Callable[[], None] = getattr(Bench(report, np.random.default_rng(arguments.seed)), name)
        part()


if __name__ == "__main__":
    main()
