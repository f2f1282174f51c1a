"""The daemon beside its peers, on one topic of a real broker, and its publishing delay on a live stream.

python benches/speed.py [--only NAME ...] [--events N] [--brokers ADDRESS]

CPU time is the user and system time of the consuming process, from its start to its last window.
"""

import argparse
import sys
import time
from functools import cache

import numpy as np

from contenders import CONTENDERS, run
from installation import Drained, installed
from pools import Record, Report, millis
from system import Kafka
from topics import backlog, connect, live, scratch
from traffic import LATENESS, Traffic
from usage import HEADINGS, Usage, heading, row

TOLERANCE = 0.005
"""Of SLD. The daemon samples the rows of a large window, and Kafka Streams bins them."""
RUNS = 3
"""The first reader of a topic pays for pages that the system has let go cold."""


def middle(usages: list[Usage]) -> Usage:
    return sorted(usages, key=lambda usage: usage.cpu)[len(usages) // 2]


def daemon(kafka: Kafka, traffic: Traffic, settings: Record) -> Drained:
    with installed(kafka, backlog(kafka, traffic), traffic, settings) as installation:
        installation.start()
        drained = installation.drain()
        installation.require_counted(traffic)
        return drained


@cache
def textbook(kafka: Kafka, traffic: Traffic) -> dict[int, Record]:
    """The daemon's windows by their start, from an untimed run with the uncalibrated SLD that the peers compute."""
    return {millis(window["start"]): window for window in daemon(kafka, traffic, {"calibration": "none"}).windows}


def disagreement(ours: dict[int, Record], theirs: list[Record]) -> float:
    """The largest difference in a share. It is infinite if the windows or their counts differ."""
    if sorted((w["start"], w["events"]) for w in theirs) != sorted((start, w["events"]) for start, w in ours.items()):
        return np.inf
    shares = [list(ours[window["start"]]["estimates"]["sld"].values()) for window in theirs]
    return float(np.abs(np.subtract(shares, [window["sld"] for window in theirs])).max())


def race(kafka: Kafka, names: list[str], events: int, slow_events: int) -> bool:
    """Whether all answers agree."""
    heading("Consumer", *HEADINGS, "The daemon's speed over it", "Target", "SLD differs by")
    speed, agreed = None, True
    if "daemon" in names:
        traffic = Traffic(events)
        usage = middle([daemon(kafka, traffic, {}).usages[0] for _ in range(RUNS)])
        speed = traffic.total / usage.cpu
        row("priorwatch, exactly once", *usage.cells(traffic.total), "", "", "")
    for peer in (peer for name, peer in CONTENDERS.items() if name in names):
        traffic = Traffic(min(events, slow_events) if peer.slow else events)
        runs = [run(peer, kafka, backlog(kafka, traffic), traffic) for _ in range(1 if peer.slow else RUNS)]
        usage, windows = middle([usage for usage, _ in runs]), runs[0][1]
        ratio = speed and speed * usage.cpu / traffic.total
        missed = ratio and peer.target and ratio < peer.target
        target = f"≥ {peer.target:g}{', **missed**' if missed else ''}" if peer.target else ""
        answer = ""
        if peer.answers:
            apart = disagreement(textbook(kafka, traffic), windows)
            agreed &= apart <= TOLERANCE
            answer = "**the counts differ**" if apart == np.inf else f"{apart:.1e}"
            answer += ", **too much**" if TOLERANCE < apart < np.inf else ""
        row(peer.title, *usage.cells(traffic.total), f"{ratio:.2f}" if ratio else "", target, answer)
    return agreed


def delay(kafka: Kafka, windows: int, seconds: int) -> None:
    """From a window's end plus `lateness` until a `read_committed` consumer has its record, at a million a minute."""
    traffic, delays, warming = Traffic(100_000), list[float](), 2
    with (
        scratch(kafka, traffic.partitions) as topic,
        installed(kafka, topic, traffic, {"windows": [f"{seconds}s"]}) as installation,
    ):
        installation.start()[0].ready()
        deadline = time.monotonic() + (warming + windows) * seconds + 120
        with live(kafka, topic, traffic, tick=0.05):
            while len(delays) < warming + windows:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"only {len(delays)} live windows were published")
                first = [record for record in installation.news() if record["revision"] == 0]
                delays += [time.time() - (millis(record["end"]) + LATENESS) / 1_000 for record in first]
    report, case = Report(), f"Publishing delay in seconds, {windows} windows of {seconds} s"
    report.row(f"{case}: median", float(np.median(delays[warming:])))
    report.row(f"{case}: 99th percentile", float(np.quantile(delays[warming:], 0.99)), most=1.5)


def main() -> None:
    names = ["daemon", *CONTENDERS, "delay"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME", help=" ".join(names))
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--slow-events", type=int, default=2_000_000, help="in the shorter topic of Quix Streams")
    parser.add_argument("--brokers", help="use this running broker, and keep the filled topics on it for the next run")
    parser.add_argument("--live-windows", type=int, default=200, help="how many the delay is measured on")
    parser.add_argument("--live-seconds", type=int, default=1, help="the length of each")
    arguments, agreed = parser.parse_args(), True
    with connect(arguments.brokers) as kafka:
        if set(arguments.only) != {"delay"}:
            agreed = race(kafka, arguments.only, arguments.events, arguments.slow_events)
            print()
        if "delay" in arguments.only:
            delay(kafka, arguments.live_windows, arguments.live_seconds)
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
