"""Endless known streams, produced in the background whatever becomes of the brokers.

The topic `orderly` has its events in order. The topic `unruly` has what production adds: late and early events,
partitions that fall silent, model versions that come and go, and a topic of audit labels beside it.
"""

import dataclasses
import json
import random
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka import KafkaError

from client import Json, Kafka
from streams import DAY, EPOCH, HOUR, MINUTE, SECOND, Rows, draw, rows

# Event time runs up to a hundred times as fast as the wall clock.
TICK = 20 * SECOND
PACE = 0.2
EVENTS = 60

# The last six minutes in every twenty are shifted.
PERIOD = 20 * MINUTE
SHIFT_BEGINS = 14 * MINUTE
STEADY = (0.77, 0.23)
SHIFTED = (0.5, 0.5)

# Each version is readier than the last to call a flight late. It serves for a turn, after being a canary.
VERSIONS = {"v1": 1, "v2": 3, "v3": 6}
TURN = 30 * MINUTE
CANARY = 10 * MINUTE
REFERENCE_ROWS = 4_000
# The first partition has no events in every other stretch of this length.
SILENCE = 7 * MINUTE


def shares(instant: int) -> tuple[float, float]:
    return SHIFTED if (instant - EPOCH) % PERIOD >= SHIFT_BEGINS else STEADY


def model(version: str) -> Rows:
    source = rows("flights_stream", "reference")
    picks = np.random.default_rng(0).choice(len(source.labels), REFERENCE_ROWS, replace=False)
    scores = source.scores[picks] * [1, VERSIONS[version]]
    return dataclasses.replace(source, scores=scores / scores.sum(axis=1, keepdims=True), labels=source.labels[picks])


def write_reference(folder: Path, version: str) -> None:
    source = model(version)
    columns = {f"p_{name}": source.scores[:, number] for number, name in enumerate(source.classes)}
    draft = folder.parent / "draft.parquet"
    pq.write_table(pa.table({"label": [source.classes[label] for label in source.labels], **columns}), draft)
    draft.replace(folder / f"{version}.parquet")


class Topic:
    """One input topic, and a file of the records in it that must count."""

    def __init__(self, kafka: Kafka, name: str, partitions: int, archive: Path) -> None:
        self.name = name
        self.archive = archive
        self.archived = 0
        self._kafka = kafka
        self._lines: list[bytes] = []
        self._failures: list[KafkaError] = []
        self._turn = 0
        self.begin(partitions)

    def begin(self, partitions: int) -> None:
        """Starts on a topic that is new."""
        self.partitions = partitions
        self.ends: Counter[int] = Counter()
        self._producer = self._kafka.producer({"message.timeout.ms": 0, "topic.metadata.refresh.interval.ms": 1_000})

    def put(self, value: Json | bytes, *, reject: str | None = None, lowest: int = 0) -> None:
        """Deals a record to the partitions from `lowest` on. One that must not count has `reject` as its key."""
        line = value if isinstance(value, bytes) else json.dumps(value).encode()
        self._turn += 1
        partition = lowest + self._turn % (self.partitions - lowest)
        self._producer.produce(self.name, line, reject, partition=partition, on_delivery=self._delivered)
        self.ends[partition] += 1
        if reject is None:
            self._lines.append(line + b"\n")

    def flush(self) -> None:
        """Waits for the acknowledgements, for as long as it takes."""
        while self._producer.flush(1):
            pass
        assert not self._failures, self._failures[0]
        with self.archive.open("ab") as archive:
            archive.writelines(self._lines)
        self.archived += len(self._lines)
        self._lines.clear()

    def _delivered(self, error: KafkaError | None, _: Any) -> None:
        if error is not None:
            self._failures.append(error)


class Feeder(threading.Thread):
    """Hold `lock` to keep it between two ticks."""

    def __init__(self, orderly: Topic, unruly: Topic, audits: Topic, seed: int) -> None:
        super().__init__(daemon=True)
        self.orderly = orderly
        self.unruly = unruly
        self.audits = audits
        self.lock = threading.Lock()
        self.time = EPOCH
        # Once this is set, nothing more is sent about the past.
        self.calm = False
        # How many there were of each kind of odd record. Those that must not count have the keys `KIND-NUMBER`.
        self.sent: Counter[str] = Counter()
        self._seed = seed
        self._random = random.Random(seed)
        self._models = {version: model(version) for version in VERSIONS}
        self._unlabelled: list[Json] = []
        self._ending = threading.Event()

    def run(self) -> None:
        while not self._ending.wait(PACE):
            with self.lock:
                self._tick()

    def close(self) -> None:
        self._ending.set()
        self.join(60)

    def version(self, instant: int) -> str:
        return list(VERSIONS)[(instant - EPOCH) // TURN % len(VERSIONS)]

    def _tick(self) -> None:
        for event in draw(EVENTS, shares(self.time), start=self.time, span=TICK, seed=self._seed):
            self.orderly.put(event)
        self.orderly.put(b"garbage", reject=self._key("garbage"))

        is_silent = (self.time - EPOCH) // SILENCE % 2 == 1 and self.unruly.partitions > 1
        lowest = int(is_silent)
        events = self._draw(EVENTS - 6, self.time, self.version(self.time))
        events += self._draw(6, self.time, self.version(self.time + CANARY))
        for event in sorted(events, key=lambda event: event["ts"]):
            self.unruly.put(event, lowest=lowest)
        if not self.calm and self.time >= EPOCH + 10 * MINUTE:
            self._misbehave(lowest)
            self._label(events)

        for topic in (self.orderly, self.unruly, self.audits):
            topic.flush()
        self.time += TICK

    def _misbehave(self, lowest: int) -> None:
        kind = self._random.choices(["late", "early", "future", "stale", "none"], [6, 1, 1, 1, 11])[0]
        if kind in ("late", "early"):
            minutes = -self._random.randint(2, 9) if kind == "late" else self._random.choice([50, 8 * 60])
            # There are enough for three in a row in each partition.
            count = 3 if kind == "late" else 3 * self.unruly.partitions
            for event in self._draw(count, self.time + minutes * MINUTE, self.version(self.time)):
                self.unruly.put(event, lowest=lowest)
            self.sent[kind] += count
        elif kind in ("future", "stale"):
            start = int(time.time() * SECOND) + 2 * HOUR if kind == "future" else EPOCH - 30 * DAY
            (event,) = self._draw(1, start, "v1")
            self.unruly.put(event, reject=self._key(kind), lowest=lowest)

    def _label(self, events: list[Json]) -> None:
        """Labels come in bursts, a few minutes after their events."""
        self._unlabelled += self._random.sample(events, 2)
        if len(self._unlabelled) >= 20:
            for event in self._unlabelled:
                self.audits.put(event)
            self._unlabelled.clear()

    def _draw(self, count: int, start: int, version: str) -> list[Json]:
        seed = self._random.getrandbits(32)
        events = draw(count, shares(start), start=start, span=TICK, seed=seed, source=self._models[version])
        return [event | {"model": version} for event in events]

    def _key(self, kind: str) -> str:
        self.sent[kind] += 1
        return f"{kind}-{self.sent[kind]}"
