"""A bad record is counted by its reason and set aside, and the stream goes on."""

import json
import time
from collections import Counter

import pytest

from client import Record
from streams import DAY, EPOCH, draw
from waiting import until


def scored(scores, ts=EPOCH):
    return json.dumps({"ts": ts, "scores": scores}).encode()


BAD = {
    "text": ("undecodable", b"not json at all"),
    "cut short": ("undecodable", b'{"ts": 1704067200000, "scores": [0.5,'),
    "binary": ("undecodable", bytes(range(128, 256))),
    "no scores": ("missing_scores", b'{"ts": 1704067200000}'),
    "three scores": ("wrong_count", scored([0.2, 0.3, 0.5])),
    "another class": ("unknown_class", scored([{"label": "diverted", "score": 0.9}])),
    "NaN": ("not_a_number", scored([float("nan"), 0.5])),
    "negative": ("negative_score", scored([1.1, -0.1])),
    "logits": ("logits", scored([2.3, -4.1])),
    "percentages": ("percentages", scored([80, 20])),
    "sum": ("bad_sum", scored([0.2, 0.3])),
    "impossible time": ("bad_time", scored([0.5, 0.5], "2024-02-30T10:00:00Z")),
    "future": ("future", scored([0.5, 0.5], int(time.time()) * 1000 + DAY)),
}
GOOD = [*draw(300), {"ts": EPOCH + 59_999, "scores": [0.67, 0.34]}]
FLOOD = 2_000


@pytest.fixture(scope="module")
def run(module_deployment):
    """Partition 1 has the bad records, at offsets 0 and up, then a tombstone, then half of the good events."""
    deployment = module_deployment
    deployment.monitor(partitions=2)
    deployment.monitor("flood")
    deployment.send(GOOD[:150])
    deployment.send(Record(value, 1, name.encode()) for name, (_, value) in BAD.items())
    deployment.send([Record(None, 1, b"deleted"), *(Record(event, 1) for event in GOOD[150:])])
    deployment.send([b"garbage"] * FLOOD, "flood")
    daemon = deployment.start()
    until(lambda: len(deployment.rejected()) >= len(BAD) + FLOOD, "the rejected records")
    return deployment, daemon


def test_the_good_events_all_count(run):
    deployment, daemon = run
    deployment.await_windows(deployment.replay(GOOD))
    daemon.await_metric("events_total", len(GOOD), monitor="m")


def test_each_is_counted_by_reason(run):
    _, daemon = run
    daemon.await_metric("events_rejected_total", len(BAD) + 1, monitor="m")
    counted = {s.labels["reason"]: s.value for s in daemon.samples("events_rejected_total", monitor="m") if s.value}
    assert counted == Counter(reason for reason, _ in BAD.values()) | Counter(tombstone=1)


@pytest.mark.parametrize("name", BAD)
def test_the_copy_says_why_and_whence(run, name):
    deployment, _ = run
    (copy,) = (record for record in deployment.rejected() if record.key == name.encode())
    reason, value = BAD[name]
    headers = {header: text.decode() for header, text in copy.headers.items()}
    assert copy.value == value
    assert headers.pop("detail")
    assert headers == {
        "reason": reason,
        "monitor": "m",
        "topic": deployment.topic("m"),
        "partition": "1",
        "offset": str(list(BAD).index(name)),
    }


def test_a_flood_is_counted_whole_and_logged_sparingly(run):
    _, daemon = run
    daemon.await_metric("events_rejected_total", FLOOD, monitor="flood", reason="undecodable")
    assert 0 < sum("undecodable" in line for line in daemon.log().splitlines()) < 30
    assert daemon.get("/healthz")[0] == daemon.get("/readyz")[0] == 200
