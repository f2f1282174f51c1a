"""Settings that say where an event keeps its parts and what its numbers are."""

import math

import pytest

from client import Record
from senders import ranked
from streams import MINUTE, draw, instant, reference, rows
from windows import counts

EVENTS = draw(600, span=3 * MINUTE)
SEGMENTED = {"segments": ["region"]}

# The monitor's settings, the record of an event, and the settings under which plain JSON means the same.
LAYOUTS = {
    "key": (
        {"segments": ["region=key:"]},
        lambda e: Record({"ts": e["ts"], "scores": e["scores"]}, key=e["region"].encode()),
        SEGMENTED,
    ),
    "key_fields": (
        {"segments": ["key:region"], "time": "key:at"},
        lambda e: Record({"scores": e["scores"]}, key=b'{"region": "%s", "at": %d}' % (e["region"].encode(), e["ts"])),
        SEGMENTED,
    ),
    "headers": (
        {"segments": ["region=header:x-region"], "time": "header:ce_time"},
        lambda e: Record(
            {"scores": e["scores"]}, headers={"x-region": e["region"].encode(), "ce_time": instant(e["ts"]).encode()}
        ),
        SEGMENTED,
    ),
    "seconds": ({}, lambda e: {"time": e["ts"] // 1000, "scores": e["scores"]}, {}),
    "percentages": ({"scale": "percentages"}, lambda e: e | {"scores": [100 * p for p in e["scores"]]}, {}),
    "logits": ({"scale": "logits"}, lambda e: e | {"scores": [3 + math.log(p or 1e-300) for p in e["scores"]]}, {}),
}


@pytest.fixture(scope="module")
def run(module_deployment):
    deployment = module_deployment
    for name, (settings, _, _) in LAYOUTS.items():
        deployment.monitor(name, **settings)
    deployment.monitor("where", where={"header:ce_type": "response", "model": ["a", "b"]})
    deployment.monitor("top_k", reference=reference("fashion_mlp"), top_k=3)
    deployment.monitor("missing", **SEGMENTED)
    deployment.monitor("many", max_segments=5, **SEGMENTED)
    return deployment, deployment.start()


def plain(deployment, monkeypatch, events, **settings):
    monkeypatch.setitem(deployment.config, "monitors", {})
    deployment.monitor(topic="unused", **settings)
    return deployment.replay(events)


@pytest.mark.parametrize("name", LAYOUTS)
def test_windows_equal_plain_json(run, monkeypatch, name):
    deployment, daemon = run
    _, record, settings = LAYOUTS[name]
    deployment.send(map(record, EVENTS), name)
    daemon.await_metric("events_total", len(EVENTS), monitor=name)
    deployment.await_windows(plain(deployment, monkeypatch, EVENTS, **settings), name)


def test_where_keeps_only_matching_events(run, monkeypatch):
    deployment, daemon = run
    response, records = {"ce_type": b"response"}, []
    for index, event in enumerate(EVENTS):
        records += [
            Record(event | {"model": "ab"[index % 2]}, headers=response),
            Record(event | {"model": "c"}, headers=response),
            Record(event, headers=response),
            Record(event | {"model": "a"}),
            Record(b"a request, which is not even JSON", headers={"ce_type": b"request"}),
        ]
    deployment.send(records, "where")
    daemon.await_metric("events_total", len(EVENTS), monitor="where")
    deployment.await_windows(plain(deployment, monkeypatch, EVENTS), "where")
    assert daemon.metric("events_rejected_total", monitor="where") == 0


def test_top_k_equals_whole_scores_cut_the_same_way(run):
    deployment, _ = run
    source = rows("fashion_mlp", "pool")
    events = draw(2_000, [0.1] * 10, span=2 * MINUTE, source=source)
    best = [e | {"scores": ranked(dict(zip(source.classes, e["scores"], strict=True)))[:3]} for e in events]
    deployment.send(best, "top_k")
    for (_, _, start), record in deployment.await_windows(deployment.replay(events, "top_k"), "top_k").items():
        labels = [event["label"] for event in events if start <= instant(event["ts"]) < record["end"]]
        truth = {name: labels.count(name) / len(labels) for name in source.classes}
        assert record["prevalence"] == pytest.approx(truth, abs=0.03)


def test_a_missing_segment_value_is_a_segment_of_its_own(run):
    deployment, _ = run
    regions = [{"region": "eu/west"}, {"region": None}, {}]
    deployment.send([{"ts": e["ts"], "scores": e["scores"], **r} for e in draw(50) for r in regions], "missing")
    windows = deployment.await_events(150, "missing")
    assert {key[1]: n for key, n in counts(windows).items()} == {
        "all": 150,
        "region=eu/west": 50,
        "region=_missing": 100,
    }
    keys = {record.key for record in deployment.tail("trend").read()}
    assert b"missing/1m/region=eu%2Fwest/2024-01-01T00:00:00Z" in keys


def test_segments_beyond_the_limit_are_pooled(run):
    deployment, _ = run
    deployment.send([event | {"region": f"r{index}"} for index, event in enumerate(draw(5_000))], "many")
    sizes = {key[1]: n for key, n in counts(deployment.await_events(5_000, "many")).items()}
    assert sizes.pop("all") == sum(sizes.values())
    assert sizes.pop("region=_other") == 4_995
