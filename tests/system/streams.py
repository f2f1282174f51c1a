"""Events for the tests: real classifier scores, drawn to a known prevalence."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from client import Json, Record
from places import DATA

SECOND, MINUTE, HOUR, DAY = 1_000, 60_000, 3_600_000, 86_400_000
EPOCH = 1_704_067_200_000  # 2024-01-01, a Monday


@dataclass(frozen=True)
class Rows:
    """One file of a shared score set. A multi-label set has no `labels`."""

    path: Path
    classes: list[str]
    scores: NDArray[np.float64]
    labels: NDArray[np.int64]
    table: Any


@cache
def rows(dataset: str, part: str) -> Rows:
    path = DATA / dataset / f"{part}.parquet"
    table = pq.read_table(path)
    classes = [name[2:] for name in table.column_names if name.startswith("p_")]
    scores = np.column_stack([table[f"p_{name}"].to_numpy() for name in classes]).astype(np.float64)
    names = table["label"].to_pylist() if "label" in table.column_names else []
    return Rows(path, classes, scores, np.array([classes.index(name) for name in names], dtype=np.int64), table)


def reference(dataset: str = "flights_stream") -> Path:
    """The default has the classes `on_time` and `late`."""
    return DATA / dataset / "reference.parquet"


def draw(
    count: int,
    shares: Sequence[float] = (0.8, 0.2),
    *,
    start: int = EPOCH,
    span: int = MINUTE,
    seed: int = 0,
    source: Rows | None = None,
) -> list[Json]:
    """Events spread evenly over `span`, with `ts`, `scores`, `region` and their true `label`.

    The default source is the default reference itself, so nothing but the class mix differs from it.
    """
    source = source or rows("flights_stream", "reference")
    random = np.random.default_rng([seed, start])
    labels = random.choice(len(shares), count, p=shares)
    picks = np.zeros(count, dtype=np.int64)
    for label in range(len(shares)):
        picks[labels == label] = random.choice(np.flatnonzero(source.labels == label), (labels == label).sum())
    regions = random.choice(["eu", "us"], count).tolist()
    return [
        {
            "ts": start + index * span // count,
            "scores": source.scores[pick].tolist(),
            "region": regions[index],
            "label": source.classes[labels[index]],
        }
        for index, pick in enumerate(picks)
    ]


def spread(events: Iterable[Any], partitions: int) -> list[Record]:
    """Deals events to partitions in turn."""
    return [Record(event, index % partitions) for index, event in enumerate(events)]


def write_lines(path: Path, events: Iterable[Any]) -> Path:
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def instant(millis: int) -> str:
    return datetime.fromtimestamp(millis // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
