"""The daemon alone on a real broker, across its features and at its bounds.

python benches/wide.py [--only CASE ...] [--scale 0.1] [--brokers ADDRESS]
python benches/wide.py --only soak [--minutes 60]
"""

import argparse
import sys
import traceback
from dataclasses import dataclass, field, replace

from pools import Record
from soak import soak
from system import Kafka
from topics import connect, delete
from traffic import Traffic
from trials import Load, Outcome, Trial, ceiling, drain, idle, page, refuse, restore, scrape, share
from usage import HEADINGS, heading, row


@dataclass(frozen=True)
class Case:
    traffic: Traffic
    settings: Record = field(default_factory=dict)
    trial: Trial = field(default_factory=drain)
    monitors: int = 1
    """Each reads the whole topic, and its events count."""
    beside: str = ""
    """An earlier case to compare its speed with."""
    target: str = ""


M = 1_000_000
USUAL, LONG = Traffic(5 * M), Traffic(20 * M)
# Long enough for a whole window, and then for `revise_for`.
MANY = Traffic(13 * M, rate=100_000, classes=2, segments=1_000)
DAY = Traffic(15 * M, rate=10_000)
SEGMENTED: Record = {"segments": ["region"]}
HOURLY: Record = {"windows": ["1h/1m"]}
SMALL, BUDGET = "≤ 100 MB", "≤ 368 MB"

CASES = {
    "json": Case(USUAL, target=BUDGET),
    "avro": Case(replace(USUAL, wire="avro"), beside="json"),
    "protobuf": Case(replace(USUAL, wire="protobuf"), beside="json"),
    "arrow": Case(replace(USUAL, wire="arrow"), beside="json"),
    "lz4": Case(replace(USUAL, compression="lz4"), beside="json"),
    "unrelated-1kb": Case(Traffic(2 * M, unrelated=1_024), beside="json"),
    "small-batches": Case(Traffic(2 * M, batch=5), beside="json"),
    "tenfold": Case(Traffic(50 * M), beside="json", target=f"≥ 0.9 times; {BUDGET}"),
    "classes-2": Case(replace(USUAL, classes=2), beside="json", target=SMALL),
    "classes-28": Case(Traffic(3 * M, classes=28), beside="json", target=BUDGET),
    "classes-1000": Case(Traffic(100_000, rate=20_000, classes=1_000), beside="json", target=BUDGET),
    "multilabel-28": Case(Traffic(3 * M, classes=28, multilabel=True), beside="classes-28", target=BUDGET),
    "1m": Case(LONG, target=BUDGET),
    "1h/1m": Case(LONG, HOURLY, beside="1m", target=f"≥ 0.9 times; {BUDGET}"),
    "1m-for-a-day": Case(DAY, target=BUDGET),
    "24h/1m": Case(DAY, {"windows": ["24h/1m"]}, beside="1m-for-a-day", target=BUDGET),
    "segments-1": Case(replace(MANY, segments=1), SEGMENTED | HOURLY, target=SMALL),
    "segments-1000": Case(MANY, SEGMENTED | HOURLY, beside="segments-1", target="≤ 500 MB"),
    "restore": Case(MANY, SEGMENTED | HOURLY, drain(restore), target="ready in 15 s"),
    "monitors-1": Case(Traffic(M, rate=200_000, partitions=8), trial=drain(idle)),
    "monitors-50": Case(Traffic(M, rate=200_000, partitions=8), trial=drain(idle), monitors=50, beside="monitors-1"),
    "backlog": Case(Traffic(50 * M, classes=2), beside="classes-2", target=SMALL),
    "million-values": Case(Traffic(3 * M, classes=2, segments=M), SEGMENTED, beside="classes-2", target="≤ 500 MB"),
    "garbage": Case(replace(USUAL, classes=2, wire="garbage"), trial=refuse, beside="classes-2", target=SMALL),
    "instances-1": Case(LONG, trial=share(1)),
    "instances-2": Case(LONG, trial=share(2), beside="instances-1", target="≥ 0.87 times"),
    "scrape": Case(Traffic(300_000, rate=100_000, classes=24, segments=1_000), SEGMENTED, drain(scrape)),
    "page": Case(Traffic(1_440_000, rate=1_000), SEGMENTED, drain(page)),
    "estimate": Case(replace(LONG, rate=10 * M), trial=drain(ceiling)),
}


def estimate_cells(outcome: Outcome, events: int) -> list[str]:
    if not outcome.estimating:
        return ["", ""]
    return [f"{1e9 * outcome.estimating / events:,.0f} ns", f"{1e3 * outcome.estimating / outcome.published:,.2f} ms"]


def table(kafka: Kafka, names: list[str], scale: float, keep: bool) -> bool:
    """Whether every case ran to its end."""
    heading("Case", *HEADINGS, "Estimate stage, an event", "A window", "Also", "Target")
    speeds: dict[str, float] = {}
    for name, following in zip(names, [*names[1:], None], strict=True):
        case = CASES[name]
        traffic = replace(case.traffic, events=max(1, round(case.traffic.events * scale)))
        try:
            outcome = case.trial(Load(kafka, traffic, case.settings, case.monitors))
        except (AssertionError, RuntimeError, TimeoutError):
            traceback.print_exc()
            row(f"`{name}`", *[""] * 6, "**failed**", case.target)
        else:
            events = traffic.total * case.monitors
            speeds[name] = events / outcome.usage.cpu
            ratio = f"{speeds[name] / speeds[case.beside]:.2f} times `{case.beside}`" if case.beside in speeds else ""
            also = "; ".join(filter(None, [ratio, outcome.note]))
            row(f"`{name}`", *outcome.usage.cells(events), *estimate_cells(outcome, events), also, case.target)
        if not keep and following and CASES[following].traffic != case.traffic:
            delete(kafka, "backlog-")
    return speeds.keys() == set(names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choices = [*CASES, "soak"]
    parser.add_argument(
        "--only", nargs="+", choices=choices, default=list(CASES), metavar="CASE", help=" ".join(choices)
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of events, at the same rate")
    parser.add_argument("--brokers", help="use this running broker, and keep the filled topics on it for the next run")
    parser.add_argument("--minutes", type=float, default=60, help="of the soak, which runs only when it is named")
    arguments = parser.parse_args()
    names = [name for name in CASES if name in arguments.only]
    with connect(arguments.brokers) as kafka:
        sound = not names or table(kafka, names, arguments.scale, keep=arguments.brokers is not None)
        if "soak" in arguments.only:
            soak(kafka, arguments.minutes)
    sys.exit(not sound)


if __name__ == "__main__":
    main()
