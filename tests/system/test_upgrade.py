"""This release takes over topics that the first release wrote. `golden.py` describes the records."""

import base64
import gzip
import json
import socket
import struct
import tomllib
import zlib

import pytest

from client import Record
from places import ROOT
from waiting import until
from windows import assert_same, counts, latest, repeated

CASES = ["two", "three", "ordinal", "multilabel", "renamed", "poisoned"]


def read(case):
    return json.loads(gzip.decompress((ROOT / "tests/core/golden/format-1" / f"{case}.json.gz").read_bytes()))


def load(deployment, case, golden):
    """Puts a monitor's topics and offsets into Kafka, under this deployment's prefix."""
    kafka, own = deployment.kafka, f"{deployment.prefix}.{case}"
    for name, text in golden["files"].items():
        (deployment.folder / name).write_text(text)
    settings = tomllib.loads(golden["settings"].replace(golden["prefix"], deployment.prefix))
    deployment.monitor(case, **settings)

    control = {key: base64.b64decode(value) for key, value in golden["control"].items()}
    # The setup names the input topic. It is the only record that is altered, and prefixes are of one length.
    body = control["setup"][7:].replace(golden["prefix"].encode(), deployment.prefix.encode())
    control["setup"] = control["setup"][:3] + zlib.crc32(body).to_bytes(4, "little") + body
    state = {key: base64.b64decode(value) for key, value in golden["state"].items()}
    for name, values in (("control", control), ("state", state)):
        kafka.create(f"{own}.{name}", settings={"cleanup.policy": "compact"})
        kafka.send(f"{own}.{name}", [Record(value, key=key.encode()) for key, value in values.items()])

    # What had been read is replaced by records that would be errors if they were read again.
    kafka.create(f"{own}.panes")
    kafka.send(f"{own}.panes", [b"read"] * golden["position"] + [base64.b64decode(it) for it in golden["batches"]])
    for feed, (offset, note) in golden["offsets"].items():
        topic = settings["topic" if feed == "ingest" else "audit_topic"]
        kafka.create(topic)
        kafka.send(topic, [b"read"] * offset)
        commit(kafka, f"{own}.{feed}", topic, offset, note)


def commit(kafka, group, topic, offset, note):
    """Sends an OffsetCommit request of version 2 by hand, since the Python client adds a zero byte to a note."""

    def text(value):
        return struct.pack(">h", len(value)) + value.encode()

    header = struct.pack(">hhi", 8, 2, 0) + text("tests")
    no_member = struct.pack(">i", -1) + text("") + struct.pack(">q", -1)
    offsets = struct.pack(">i", 1) + text(topic) + struct.pack(">iiq", 1, 0, offset) + text(note)
    request = header + text(group) + no_member + offsets

    def is_committed():
        coordinator = kafka.admin.describe_consumer_groups([group])[group].result().coordinator
        with socket.create_connection((coordinator.host, coordinator.port)) as broker, broker.makefile("rb") as answer:
            broker.sendall(struct.pack(">i", len(request)) + request)
            (size,) = struct.unpack(">i", answer.read(4))
            # The answer ends with the partition's error code.
            return answer.read(size).endswith(b"\0\0")

    until(is_committed, f"the offset of {group}")


@pytest.fixture(scope="module")
def upgraded(module_deployment):
    for case in CASES:
        load(module_deployment, case, read(case))
    module_deployment.start().ready()
    for case in CASES:
        module_deployment.send(read(case)["later"]["events"], case)
    return module_deployment


def await_windows(deployment, case, expected):
    """The latest records, from before the upgrade and after, once they have the expected events."""

    def records():
        return read_before + deployment.published(case)

    read_before = read(case)["windows"]
    until(lambda: counts(expected).items() <= counts(latest(records())).items(), f"the windows of {case}")
    assert not repeated(records())
    return latest(records())


@pytest.mark.parametrize("case", ["two", "three", "ordinal", "multilabel"])
def test_no_window_changes(upgraded, case):
    expected = latest(read(case)["later"]["windows"])
    found = await_windows(upgraded, case, expected)
    for record in (*found.values(), *expected.values()):
        record |= {method: record["estimates"][method] for method in ("cc", "pcc", "sld")}
    assert_same(found, expected, ("end", "events", "audited", "cc", "pcc", "sld"))
    assert not upgraded.rejected()


@pytest.mark.parametrize("case", CASES)
def test_firing_shifts_resolve_under_their_ids(upgraded, case):
    firing = {shift["id"] for shift in read(case)["shifts"] if shift["state"] == "firing"}
    assert firing

    def states():
        return [shift["state"] for shift in upgraded.shifts(case) if shift["id"] in firing]

    until(lambda: len(states()) >= len(firing), f"the shifts of {case} to end")
    assert states() == ["resolved"] * len(firing)


@pytest.mark.parametrize("case", ["two", "three", "ordinal", "multilabel", "renamed"])
def test_no_baseline_is_learned_again(upgraded, case):
    samples = until(lambda: upgraded.daemons[0].samples("learning", monitor=case), "the gauges")
    assert not any(sample.value for sample in samples)


def test_old_names_leave_the_state_topic(upgraded):
    whole_stream = [record for record in read("renamed")["later"]["windows"] if not record["segment"]]
    await_windows(upgraded, "renamed", latest(whole_stream))
    state = {record.key: record.value for record in upgraded.tail("renamed.state").read_to_end()}
    kept = {key for key, value in state.items() if value is not None and key.startswith(b"book/")}
    assert kept == {b"book/all#0", b"book/region=_missing#0", b"book/region=caf%C3%A9#0", b"book/region=us#0"}
