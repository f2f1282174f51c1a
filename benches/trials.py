"""The ways in which wide.py tries the daemon. Each gives what it used, and a note of what else it measured."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

from installation import PATIENCE, Drained, Installation, installed
from pools import Record
from system import Daemon, Kafka, until
from topics import Sender, backlog, scratch
from traffic import Traffic
from usage import Usage


@dataclass(frozen=True)
class Load:
    kafka: Kafka
    traffic: Traffic
    settings: Record = field(default_factory=dict)
    monitors: int = 1


@dataclass(frozen=True)
class Outcome:
    usage: Usage
    note: str = ""
    estimating: float = 0.0
    """The CPU seconds of the estimate stage."""
    published: int = 0


Trial = Callable[[Load], Outcome]
Sequel = Callable[[Installation, Drained], str]


def drain(sequel: Sequel = lambda *_: "") -> Trial:
    """One daemon reads a backlog. The sequel then measures something more of it."""

    def trial(load: Load) -> Outcome:
        topic = backlog(load.kafka, load.traffic)
        with installed(load.kafka, topic, load.traffic, load.settings, load.monitors) as installation:
            _, meter = installation.start()
            drained = installation.drain()
            estimating = meter.threads("estimate", "solve")
            installation.require_counted(load.traffic)
            return Outcome(drained.usages[0], sequel(installation, drained), estimating, drained.published)

    return trial


def idle(installation: Installation, _: Drained) -> str:
    (meter,) = installation.meters
    meter.restart()
    time.sleep(15)
    usage = meter.read()
    return f"idle: {usage.cpu / usage.wall:.1%} of a core"


def ceiling(installation: Installation, drained: Drained) -> str:
    (meter,), events = installation.meters, sum(window["events"] for window in drained.windows)
    own, solving = meter.threads("estimate"), meter.threads("solve")
    if not own:
        return "the estimate thread used less than a clock tick"
    return f"the estimate thread is full at {events / own:,.0f} events a second; solving adds {solving / own:.0%}"


def restore(installation: Installation, _: Drained) -> str:
    installation.daemons[0].stop()
    daemon, meter = installation.start()
    daemon.ready()
    usage = meter.read()
    until(lambda: daemon.metric("estimating"), "the restored daemon to estimate")
    return f"ready again in {usage.wall:.1f} s, with {usage.cpu:.1f} CPU seconds and {meter.read().peak:,.0f} MB"


def scrape(installation: Installation, _: Drained) -> str:
    (daemon,), (meter,) = installation.daemons, installation.meters
    series = sum(not line.startswith("#") for line in daemon.get("/metrics")[1].splitlines())
    return f"{series:,} series in {_latency(daemon, '/metrics')}, peaking at {meter.read().peak:,.0f} MB"


def page(installation: Installation, drained: Drained) -> str:
    (daemon,), (meter,), series = installation.daemons, installation.meters, "/api/series?monitor=m0&window=1m"
    meter.restart()
    until(lambda: len(json.loads(daemon.get(series)[1])["start"]) >= len(drained.windows), "the page's history")
    usage = meter.read()
    loaded = f"{len(drained.windows):,} windows loaded in {usage.wall:.1f} s, peaking at {usage.peak:,.0f} MB"
    return f"{loaded}; a series in {_latency(daemon, series)}"


def _latency(daemon: Daemon, path: str) -> str:
    """The median of nine requests."""
    seconds = []
    for _ in range(9):
        began = time.monotonic()
        if (status := daemon.get(path)[0]) != 200:
            raise RuntimeError(f"{path} gave status {status}")
        seconds.append(time.monotonic() - began)
    return f"{1_000 * median(seconds):,.1f} ms"


def refuse(load: Load) -> Outcome:
    """A backlog that yields no window."""
    with installed(load.kafka, backlog(load.kafka, load.traffic), load.traffic, load.settings) as installation:
        daemon, meter = installation.start()
        until(lambda: daemon.metric("events_rejected_total") == load.traffic.total, "every rejection", PATIENCE)
        return Outcome(meter.read(), f"{len(daemon.log().splitlines()):,} lines of log")


def share(instances: int) -> Trial:
    """The backlog waits in an open transaction until the partitions are dealt, so no instance has a head start."""

    def trial(load: Load) -> Outcome:
        kafka, traffic = load.kafka, load.traffic
        with (
            scratch(kafka, traffic.partitions) as topic,
            installed(kafka, topic, traffic, load.settings) as installation,
        ):
            sender = Sender(kafka, topic, traffic, {"transactional.id": topic, "transaction.timeout.ms": 900_000})
            sender.producer.init_transactions()
            sender.producer.begin_transaction()
            sender.fill(traffic)
            daemons, each = [installation.start()[0] for _ in range(instances)], traffic.partitions // instances
            until(lambda: all(daemon.ready().metric("partitions_owned") == each for daemon in daemons), "an even deal")
            for meter in installation.meters:
                meter.restart()
            sender.producer.commit_transaction()
            usages = installation.drain().usages
            installation.require_counted(traffic)
            split = " and ".join(
                f"{daemon.metric('events_total') / traffic.total:.0%} of the events in {usage.cpu:.1f} CPU seconds"
                for daemon, usage in zip(daemons, usages, strict=True)
            )
            return Outcome(Usage(sum(u.cpu for u in usages), usages[0].wall, max(u.peak for u in usages)), split)

    return trial
