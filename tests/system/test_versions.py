"""A canary, a roll-out and late audit labels: the series runs unbroken and raises no alert."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streams import EPOCH, MINUTE, SECOND, draw, instant, rows, write_lines
from waiting import until
from windows import assert_same

SHARES, EACH_MINUTE = (0.8, 0.2), 1_000


def model(version):
    """Each version is much readier than the last to call a flight late, so a count of decisions would jump."""
    source = rows("flights_stream", "reference")
    scores = source.scores * [1, {"v1": 1, "v2": 6, "v3": 20}[version]]
    return dataclasses.replace(source, scores=scores / scores.sum(axis=1, keepdims=True))


def publish_reference(folder, version):
    source, draft = model(version), folder / "draft.parquet"
    columns = {"label": source.table["label"], "p_on_time": source.scores[:, 0], "p_late": source.scores[:, 1]}
    pq.write_table(pa.table(columns), draft)
    (folder / "refs").mkdir(exist_ok=True)
    draft.replace(folder / "refs" / f"{version}.parquet")


def traffic(minutes, shares=SHARES, **parts):
    events = [
        event | {"model": version}
        for minute in minutes
        for seed, (version, part) in enumerate(parts.items())
        for event in draw(
            int(EACH_MINUTE * part), shares, start=EPOCH + minute * MINUTE, seed=seed, source=model(version)
        )
    ]
    return sorted(events, key=lambda event: event["ts"])


def unlabelled(events):
    return [{name: value for name, value in event.items() if name != "label"} for event in events]


def flagged(windows):
    return {key for key, record in windows.items() if "unknown_version" in record["flags"]}


def width(record):
    return record["upper"]["late"] - record["lower"]["late"]


def test_canary_roll_out_and_late_audit_labels(deployment):
    audits = deployment.topic("audits")
    deployment.kafka.create(audits)
    deployment.monitor(reference="refs/{version}.parquet", version_field="model", audit_topic=audits)
    for version in ("v1", "v2"):
        publish_reference(deployment.folder, version)
    events = traffic(range(60), v1=1) + traffic(range(60, 70), v1=0.9, v2=0.1) + traffic(range(70, 90), v2=1)
    deployment.send(unlabelled(events))
    daemon = deployment.start()
    windows = deployment.await_windows(deployment.replay(events))
    assert daemon.metric("learning") == 0, "a detector that is still learning could raise no alert"
    early, late = (
        [windows["1m", "all", instant(EPOCH + minute * MINUTE)] for minute in minutes]
        for minutes in (range(60), range(70, 90))
    )
    for records in (early, late):
        assert np.mean([record["prevalence"]["late"] for record in records]) == pytest.approx(0.2, abs=0.015)
    assert np.mean([record["estimates"]["cc"]["late"] for record in late]) > 0.25

    # The next version arrives before its reference.
    newest = traffic(range(90, 95), v2=0.5, v3=0.5)
    events += newest
    deployment.send(unlabelled(newest))
    waiting = deployment.await_events(len(events))
    assert flagged(waiting) == waiting.keys() - windows.keys()
    publish_reference(deployment.folder, "v3")
    until(lambda: not flagged(deployment.windows()), "the windows to be revised")
    revised = deployment.await_windows(deployment.replay(events))
    assert all(width(revised[key]) < width(waiting[key]) for key in flagged(waiting))

    # The first half hour is past `revise_for` by now. Its labels only measure the error.
    sample = events[::20]
    revisable = [event for event in sample if event["ts"] >= EPOCH + 40 * MINUTE]
    too_late = [event for event in sample if event["ts"] < EPOCH + 30 * MINUTE]
    deployment.kafka.send(audits, too_late + revisable)
    daemon.await_metric("audit_labels_total", len(too_late + revisable))

    def audited():
        return {key: record for key, record in deployment.windows().items() if record.get("audited")}

    until(lambda: sum(record["audited"] for record in audited().values()) == len(revisable), "the labels to be used")
    replayed = deployment.replay(events, "m", "--audit", write_lines(deployment.folder / "audit.jsonl", revisable))
    expected = {key: record for key, record in replayed.items() if record.get("audited")}
    assert_same(audited(), expected, ["events", "audited", "estimates"])
    # The labels of the expired panes are of a model that scores far lower than today's.
    assert abs(until(lambda: daemon.samples("audit_error", class_="late"), "the error")[0].value) < 0.03
    assert daemon.metric("events_total") == len(events)
    assert deployment.shifts() == []

    # The detector was awake all along.
    deployment.send(unlabelled(traffic(range(95, 105), (0.6, 0.4), v3=1)))
    shift = until(deployment.shifts, "a real shift")[0]
    assert (shift["state"], shift["kind"]) == ("firing", "prior")
    assert shift["detected"] > instant(EPOCH + 95 * MINUTE)


def test_a_version_names_no_file_outside_its_folder(deployment):
    publish_reference(deployment.folder, "v1")
    (deployment.folder / "outside.parquet").write_bytes((deployment.folder / "refs" / "v1.parquet").read_bytes())
    deployment.monitor(reference="refs/{version}.parquet", version_field="model")
    versions = ["v1", "../outside", str(deployment.folder / "outside")]
    for minute, version in enumerate(versions):
        deployment.send(e | {"model": version} for e in draw(100, start=EPOCH + minute * MINUTE, span=59 * SECOND))
    deployment.start()
    assert {key[2] for key in flagged(deployment.await_events(300))} == {instant(EPOCH + n * MINUTE) for n in (1, 2)}
