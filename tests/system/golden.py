"""Writes golden records: what a released binary has in Kafka in the middle of a stream, and how it goes on.

    PRIORWATCH_BIN=RELEASED PRIORWATCH_TEST_BROKERS=HOST:PORT python tests/system/golden.py tests/core/golden/format-1

Each case is a monitor of a seeded stream in three parts. The state is taken after the first, in which a baseline is
learned and a shift fires. The batches and offsets are taken after the second, as if the estimate stage had crashed.
In the third the shift ends. A case's file is gzipped JSON, with binary values in base64:

| Field | Holds |
| --- | --- |
| `settings`, `files`, `prefix` | The monitor's settings in TOML, its references, and the deployment's prefix |
| `control`, `state` | The latest value of each key of those topics |
| `position`, `batches` | Where the state stands in the panes topic, and the records from there on |
| `offsets` | The offset and the note of each ingest group |
| `windows`, `shifts` | The latest records that had been published with that state |
| `later` | The events of the third part, and the latest records once the released binary had read them |
| `means` | The mean scores of each hour's events |
"""

import base64
import gzip
import json
import os
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tomli_w
from confluent_kafka import Consumer, TopicPartition

from client import Json, Kafka
from deployment import Deployment
from streams import EPOCH, HOUR, instant
from waiting import PATIENCE, until

# In hours. Eight calm days are more than any baseline takes to learn.
SURGE = range(192, 200)
PARTS = range(198), range(198, 200), range(200, 216)
KEPT_FROM = 186
EACH_HOUR = 240
COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"
USUAL: Json = {
    "windows": ["1h", "3h/1h"],
    "segments": ["region"],
    "lateness": "1s",
    "revise_for": "3h",
    "idle_after": "1h",
    "calibration": "none",
}


@dataclass
class Case:
    name: str
    classes: list[str]
    settings: Json = field(default_factory=dict)
    audited: bool = False

    def draw(self, count: int, surge: bool, seed: list[int], even: bool = False) -> list[Json]:
        """Labels, with the posteriors of unit Gaussians under equal priors. In a surge the last class is common."""
        random, width = np.random.default_rng(seed), len(self.classes)
        last = 1 / width if even else 0.7 if surge else 0.15
        shares = [(1 - last) / (width - 1)] * (width - 1) + [last]
        if self.name == "multilabel":
            truth = random.random((count, width)) < (0.5 if even else np.array([0.2] * (width - 1) + [last]))
            scores = 1 / (1 + np.exp(-2.5 * (random.normal(size=truth.shape) + 2.5 * truth - 1.25)))
        else:
            truth = np.eye(width, dtype=bool)[random.choice(width, count, p=shares)]
            odds = np.exp(1.8 * (random.normal(size=truth.shape) + 1.8 * truth))
            scores = odds / odds.sum(axis=1, keepdims=True)
        return [
            {"scores": self.shorten(row), "label": ";".join(np.array(self.classes)[true])}
            for row, true in zip(scores.tolist(), truth, strict=True)
        ]

    def shorten(self, scores: list[float]) -> list[float]:
        """Three decimals, in a form that reading leaves as it is."""
        if self.name == "multilabel":
            return [round(score, 3) for score in scores]
        best = int(np.argmax(scores))
        if "top_k" in self.settings:
            scores = [min((1 - scores[best]) / 2, 0.33)] * 3
        short = [round(score, 3) for score in scores]
        short[best] = round(1 - sum(short) + short[best], 3)
        return short

    def events(self, hours: range) -> list[Json]:
        events = []
        for hour in hours:
            regions = self.regions(hour)
            for index, event in enumerate(self.draw(EACH_HOUR, hour in SURGE, [1, hour])):
                event["ts"] = EPOCH + hour * HOUR + index * HOUR // EACH_HOUR
                event["region"] = regions[index % len(regions)]
                event["model"] = "v2" if hour > 100 and index % 5 < 2 else "v1"
                events.append(event)
            if self.name == "poisoned" and hour in (196, 199):
                events.append(events[-1] | {"scores": [{"label": "a", "score": 0.0}]})
        return events

    def regions(self, hour: int) -> list[str]:
        if self.name != "renamed":
            return ["eu", "us"]
        if hour in PARTS[2]:
            return [COMPOSED] * 5 + ["us"] * 2 + [""]
        return [DECOMPOSED] * 3 + [COMPOSED] * 2 + ["us "] * 2 + [" "]

    def audits(self, hours: range) -> list[Json]:
        labelled = [event | {"w": 1} for event in self.events(range(max(hours.start, KEPT_FROM), hours.stop))[::23]]
        if self.name == "poisoned":
            labelled[-20]["w"] = 1e200
        return labelled

    def files(self) -> dict[str, str]:
        """The references: one for each model version."""
        header = ",".join(["label", *(f"p_{name}" for name in self.classes), "w"])
        files = {}
        for seed, version in enumerate(["v1", "v2"] if "version_field" in self.settings else ["v1"]):
            rows = self.draw(300 * len(self.classes), False, [0, seed], even=True)
            lines = [",".join([row["label"], *map(str, row["scores"]), "1"]) for row in rows]
            files[f"{self.name}-{version}.csv"] = "\n".join([header, *lines, ""])
        return files

    def all_settings(self) -> Json:
        return USUAL | {"reference": f"{self.name}-v1.csv", "label": "label"} | self.settings


VERSIONED = {"version_field": "model", "reference": "two-{version}.csv"}
CASES = [
    Case("two", ["a", "b"], VERSIONED | {"season": "1d", "timezone": "Asia/Singapore"}, audited=True),
    Case("three", ["a", "b", "c"], audited=True),
    Case("ordinal", ["1", "2", "3", "4"], {"task": "ordinal"}),
    Case("multilabel", ["a", "b", "c"], {"task": "multilabel"}),
    Case("renamed", ["a", "b"]),
    Case("poisoned", ["a", "b", "c"], {"top_k": 1, "weight": "w"}, audited=True),
]


def committed(deployment: Deployment, group: str, topic: str) -> tuple[int, str]:
    """The offset that one of the deployment's groups has for a topic, and its note."""
    with closing(Consumer(deployment.kafka.config | {"group.id": f"{deployment.prefix}.{group}"})) as consumer:
        (found,) = consumer.committed([TopicPartition(topic, 0)], PATIENCE)
    # The Python client reads on past the end of the metadata, up to a zero byte.
    note = found.metadata or ""
    return found.offset, note[: json.JSONDecoder().raw_decode(note)[1]] if note.startswith("{") else ""


def inputs(deployment: Deployment, case: Case) -> dict[str, str]:
    """The topic of each ingest group."""
    audits = {"audit": deployment.topic(f"{case.name}-audits")} if case.audited else {}
    return audits | {"ingest": deployment.topic(case.name)}


def read_part(deployment: Deployment, hours: range) -> None:
    """Has the binary read one part of every stream, the labels first, and stops it."""
    daemon = deployment.start().ready()
    for feed in ("audit", "ingest"):
        for case in CASES:
            if topic := inputs(deployment, case).get(feed):
                records = part(case, hours) if feed == "ingest" else case.audits(hours) if hours != PARTS[2] else []
                end = max(committed(deployment, f"{case.name}.{feed}", topic)[0], 0) + len(records)
                deployment.kafka.send(topic, records)
                await_offset(deployment, f"{case.name}.{feed}", topic, end)
    for case in CASES:
        await_hour(deployment, case, hours.stop - 1)
    # Revisions are published once a second.
    time.sleep(3)
    daemon.stop()


def await_offset(deployment: Deployment, group: str, topic: str, end: int) -> None:
    until(lambda: committed(deployment, group, topic)[0] >= end, f"{group} to reach {end}")


def await_hour(deployment: Deployment, case: Case, hour: int) -> None:
    end = instant(EPOCH + hour * HOUR)
    until(lambda: any(each["end"] >= end for each in deployment.published(case.name)), f"{case.name} to reach {end}")


def part(case: Case, hours: range) -> list[Json]:
    """The events of a part. The last begins with one for a window that has been published."""
    events = case.events(hours)
    if hours == PARTS[2]:
        events.insert(0, events[0] | {"ts": events[0]["ts"] - 5 * HOUR // 2})
    return [{name: value for name, value in event.items() if name != "label"} for event in events]


def compacted(deployment: Deployment, name: str) -> dict[str, str]:
    values = {(record.key or b"").decode(): record.value for record in deployment.tail(name).read_to_end()}
    return {key: base64.b64encode(value).decode() for key, value in values.items() if value is not None}


def output(deployment: Deployment, case: Case) -> Json:
    def newest(name: str) -> list[Json]:
        records = {record.key: json.loads(record.value) for record in deployment.tail(name).read_to_end()}
        return [record for record in records.values() if record["monitor"] == case.name]

    windows = [record for record in newest("trend") if record["start"] >= instant(EPOCH + KEPT_FROM * HOUR)]
    return {"windows": windows, "shifts": newest("shifts")}


def means(case: Case) -> dict[str, list[float]]:
    """An event whose only score is 0 counts as one with equal scores."""
    hours: dict[str, list[list[float]]] = {}
    for event in case.events(range(KEPT_FROM, PARTS[2].start)) + part(case, PARTS[2]):
        scores = [1 / 3] * 3 if isinstance(event["scores"][0], dict) else event["scores"]
        hours.setdefault(instant(event["ts"] // HOUR * HOUR), []).append(scores)
    return {start: np.mean(rows, axis=0).tolist() for start, rows in hours.items()}


def record_cases(deployment: Deployment) -> dict[str, Json]:
    goldens: dict[str, Json] = {}
    for case in CASES:
        settings, files = case.all_settings(), case.files()
        for name, text in files.items():
            (deployment.folder / name).write_text(text)
        if audits := inputs(deployment, case).get("audit"):
            deployment.kafka.create(audits)
            settings["audit_topic"] = audits
        settings["topic"] = deployment.monitor(case.name, **settings)
        goldens[case.name] = {"prefix": deployment.prefix, "settings": tomli_w.dumps(settings), "files": files}

    read_part(deployment, PARTS[0])
    for case in CASES:
        panes = f"{deployment.prefix}.{case.name}.panes"
        goldens[case.name] |= output(deployment, case) | {
            "control": compacted(deployment, f"{case.name}.control"),
            "state": compacted(deployment, f"{case.name}.state"),
            "position": committed(deployment, f"{case.name}.estimate", panes)[0],
        }

    read_part(deployment, PARTS[1])
    for case in CASES:
        golden, feeds = goldens[case.name], inputs(deployment, case)
        batches = deployment.tail(f"{case.name}.panes").read_to_end()
        golden["batches"] = [base64.b64encode(it.value).decode() for it in batches if it.offset >= golden["position"]]
        golden["offsets"] = {feed: committed(deployment, f"{case.name}.{feed}", feeds[feed]) for feed in feeds}

    read_part(deployment, PARTS[2])
    for case in CASES:
        goldens[case.name]["later"] = output(deployment, case) | {"events": part(case, PARTS[2])}
        goldens[case.name]["means"] = means(case)
    return goldens


def main(folder: Path) -> None:
    kafka = Kafka(os.environ["PRIORWATCH_TEST_BROKERS"])
    with tempfile.TemporaryDirectory() as scratch, closing(Deployment(kafka, Path(scratch))) as deployment:
        goldens = record_cases(deployment)
    folder.mkdir(exist_ok=True)
    for name, golden in goldens.items():
        (folder / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(golden).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
