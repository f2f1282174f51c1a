"""Seeded synthetic traffic: a classifier's scores, its reference, and the Kafka records that carry them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pools import MINUTE, START, Floats, Ints, Record, Rows
from wire import WIRES

LATENESS = 10_000
"""The daemon's default, which the peers follow."""
END = START + 10_000 * MINUTE
"""Where every backlog's last whole window ends."""
DISORDER = 2_000
ARROW_ROWS = 1_000
CLOCK_RECORDS = 300
"""A partition's clock follows a jump once most of its last 465 records have made it."""


@dataclass(frozen=True)
class Traffic:
    events: int
    rate: int = 1_000_000
    """Events in a minute of event time."""
    classes: int = 3
    multilabel: bool = False
    segments: int = 8
    wire: str = "json"
    unrelated: int = 0
    """Further bytes in each event."""
    partitions: int = 64
    batch: int = 1_000
    """The most records that the producer sends together."""
    compression: str = "none"

    @property
    def per_record(self) -> int:
        return ARROW_ROWS if self.wire == "arrow" else 1

    @property
    def closing(self) -> int:
        """Events after `END`, which move every partition's clock far enough to close the last window."""
        return self.partitions * max(CLOCK_RECORDS, 4 * self.per_record)

    @property
    def total(self) -> int:
        return self.events + self.closing

    @property
    def records(self) -> int:
        return -(-self.events // self.per_record) + self.closing // self.per_record

    def reference_counts(self) -> Ints:
        weights = 1 / (np.arange(self.classes) + self.classes / 3)
        counts: Ints = np.ceil(weights / weights.sum() * max(5_000, 10 * self.classes)).astype(np.int64)
        return counts

    def prior(self) -> Floats:
        counts = self.reference_counts()
        return counts / float(counts.sum())

    def classify(self, rng: np.random.Generator, labels: Ints) -> Rows:
        """The posteriors of Gaussian classes, a fifth overconfident."""
        names, apart = [f"c{number}" for number in range(self.classes)], 1.7 + 0.35 * np.log(self.classes)
        truth = labels[:, None] == np.arange(self.classes)
        if self.multilabel:
            truth |= rng.random(truth.shape) < 0.1
        logits = 1.2 * apart * (apart * (truth - 0.5) + rng.standard_normal(truth.shape))
        odds = np.exp(logits) * self.prior()
        if self.multilabel:
            return Rows(names, odds / (1 + odds), labels, {f"y_{n}": truth[:, c] for c, n in enumerate(names)})
        return Rows(names, odds / odds.sum(1, keepdims=True), labels, {})

    def settings(self, folder: Path) -> Record:
        """Writes the reference and any schema, and gives the settings that a monitor of this traffic needs."""
        labels = np.repeat(np.arange(self.classes), self.reference_counts())
        rng = np.random.default_rng(1)
        settings = {"reference": self.classify(rng, rng.permutation(labels)).save(folder / "reference.parquet")}
        if self.wire in WIRES and (schema := WIRES[self.wire].schema):
            (folder / schema[0]).write_text(schema[1])
            settings["schema"] = schema[0]
        return settings | ({"task": "multilabel"} if self.multilabel else {})


class Source:
    """Draws events from a pool that is encoded once. The class mix swings slowly."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic, self._drawn = traffic, 0
        self._rng = rng = np.random.default_rng(2)
        size = max(1, min(traffic.events, 1 << 17, 4_000_000 // traffic.classes))
        self._scores = traffic.classify(rng, np.sort(rng.choice(traffic.classes, size, p=traffic.prior()))).scores
        if wire := WIRES.get(traffic.wire):
            rests = [wire.rest(rng.bytes(6).hex(), row, self._unrelated()) for row in self._scores.tolist()]
            self._rests = np.array(rests, dtype=object)

    def backlog(self) -> Iterator[list[bytes]]:
        """Every record, in chunks. Events are a little out of order, and never late."""
        events, step = self._traffic.events, 10_000 if self._traffic.classes > 100 else 100_000
        began = END + -events * MINUTE // self._traffic.rate
        for first in range(0, events, step):
            times = END + (np.arange(first, min(first + step, events)) - events) * MINUTE // self._traffic.rate
            yield self.records(np.maximum(began, times - self._rng.integers(0, DISORDER, len(times))))
        yield self.records(np.full(self._traffic.closing, END + LATENESS + 1_000))

    def records(self, times: Ints) -> list[bytes]:
        skew = 1.3 + 0.3 * np.sin((times - END) / (10 * MINUTE))
        rows = (self._rng.random(len(times)) ** skew * len(self._scores)).astype(np.int64)
        segments = (self._drawn + self._rng.permutation(len(times))) % self._traffic.segments
        self._drawn += len(times)
        if self._traffic.wire == "arrow":
            return _arrow(times, segments, self._scores[rows])
        wire = WIRES[self._traffic.wire]
        heads = _encoded(times, wire.time) + _encoded(segments, lambda number: wire.segment(f"r{number}"))
        return list((heads + self._rests[rows]).tolist())

    def _unrelated(self) -> str:
        """A text, a list of numbers and an object, of about 128 bytes together, as often as is needed."""
        return "".join(
            f'"text{n}":"{self._rng.bytes(24).hex()}","list{n}":[0.1372,-1.25,311,7],'
            f'"meta{n}":{{"ok":true,"by":"a\\"b"}},'
            for n in range(self._traffic.unrelated // 120)
        )


def _encoded(values: Ints, encode: Callable[[int], bytes]) -> NDArray[Any]:
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([encode(value) for value in distinct.tolist()], dtype=object)[places]


def _arrow(times: Ints, segments: Ints, scores: Floats) -> list[bytes]:
    lists = pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1])
    table = pa.table({"ts": times, "region": np.char.add("r", segments.astype(str)), "scores": lists})
    records = []
    for batch in table.to_batches(ARROW_ROWS):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        records.append(sink.getvalue().to_pybytes())
    return records
