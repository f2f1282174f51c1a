"""Labelled scores, and `priorwatch replay` over windows that are drawn from them."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
BINARY = os.environ.get("PRIORWATCH_BIN", str(ROOT / "target/release/priorwatch"))
START = 1_700_006_400_000
MINUTE = 60_000

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Record = dict[str, Any]


@dataclass(frozen=True)
class Rows:
    """Scores with their true classes, and any further columns."""

    classes: list[str]
    scores: Floats
    labels: Ints
    extra: dict[str, NDArray[Any]]

    def take(self, rows: NDArray[Any]) -> "Rows":
        extra = {name: column[rows] for name, column in self.extra.items()}
        return Rows(self.classes, self.scores[rows], self.labels[rows], extra)

    def plus(self, **columns: NDArray[Any]) -> "Rows":
        return replace(self, extra=self.extra | columns)

    def shares(self) -> Floats:
        return np.bincount(self.labels, minlength=len(self.classes)) / len(self.labels)

    def draw(self, rng: np.random.Generator, counts: Sequence[int] | Ints) -> Ints:
        """So many rows of each class, with replacement."""
        return np.concatenate([rng.choice(np.flatnonzero(self.labels == c), n) for c, n in enumerate(counts)])

    def at(self, rng: np.random.Generator, shares: Sequence[float] | Floats, size: int) -> Ints:
        """Rows with these shares, as nearly as whole rows allow."""
        return self.draw(rng, np.diff(np.round(np.cumsum(shares) * size), prepend=0).astype(np.int64))

    def minutes(self, samples: Sequence[Ints]) -> "Rows":
        """The samples one after another, each spread over a minute of its own."""
        times = [START + i * MINUTE + np.arange(len(rows)) * MINUTE // len(rows) for i, rows in enumerate(samples)]
        return self.take(np.concatenate(samples)).plus(ts=np.concatenate(times))

    def save(self, path: Path, labelled: bool = True) -> str:
        columns = {f"p_{name}": self.scores[:, c] for c, name in enumerate(self.classes)} | self.extra
        if labelled and "y_" + self.classes[0] not in columns:
            columns["label"] = np.array(self.classes)[self.labels]
        pq.write_table(pa.table(columns), path, compression="none", use_dictionary=False)
        return str(path)


def load(name: str, part: str) -> Rows:
    classes = json.loads((SHARED / "data" / name / "meta.json").read_text())["classes"]
    table = pq.read_table(SHARED / "data" / name / f"{part}.parquet")
    columns = {column: table[column].to_numpy() for column in table.column_names}
    scores = np.column_stack([columns.pop(f"p_{c}") for c in classes]).astype(np.float64)
    names = columns.pop("label", np.full(len(scores), classes[0]))
    if "ts" in columns:
        columns["ts"] = columns["ts"].astype(np.int64)
    return Rows(classes, scores, np.array([classes.index(label) for label in names]), columns)


def replay(events: Rows, reference: Rows | dict[str, Rows], *flags: str, audit: Rows | None = None) -> Record:
    """The `windows` and `shifts` of a replay. Several references are by model version."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for version, rows in (reference if isinstance(reference, dict) else {"": reference}).items():
            rows.save(folder / f"reference{version}.parquet")
        pattern = "reference{version}.parquet" if isinstance(reference, dict) else "reference.parquet"
        command = [BINARY, "replay", events.save(folder / "events.parquet", labelled=False), *flags]
        command += ["--reference", str(folder / pattern), "--shifts", str(folder / "shifts")]
        command += [] if "--window" in flags else ["--window", "1m"]
        command += ["--audit", audit.save(folder / "audit.parquet")] if audit else []
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        shifts = (folder / "shifts").read_text().splitlines()
    windows = [json.loads(line) for line in done.stdout.splitlines()]
    return {"windows": windows, "shifts": [json.loads(line) for line in shifts], "stderr": done.stderr}


def column(windows: Sequence[Record], *keys: str) -> Floats:
    """A field of every window, as one row of classes each."""
    values: list[Any] = list(windows)
    for key in keys:
        values = [value[key] for value in values]
    return np.array([list(value.values()) for value in values], dtype=np.float64)


def millis(instant: str) -> int:
    return int(np.datetime64(instant.removesuffix("Z"), "ms").astype(np.int64))


class Report:
    """Prints figures beside their targets as a Markdown table, and counts the misses."""

    def __init__(self) -> None:
        self.missed: list[str] = []
        print("| Case | Measured | Target | Met |\n| --- | --- | --- | --- |")

    def row(self, case: str, value: float, least: float | None = None, most: float | None = None) -> None:
        met = (least is None or value >= least) and (most is None or value <= most)
        target = " and ".join(f"{sign} {bound:g}" for sign, bound in (("≥", least), ("≤", most)) if bound is not None)
        print(f"| {case} | {value:.4g} | {target} | {('yes' if met else '**no**') if target else ''} |", flush=True)
        self.missed += [] if met else [case]
