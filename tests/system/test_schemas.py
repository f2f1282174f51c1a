"""Avro, Protobuf and JSON Schema, through a registry or a local file, give the windows of plain JSON."""

import json
from contextlib import closing

import pytest

from daemon import replay
from onboarding import onboard
from registry import Registry
from serializers import AVRO, bare, framed, headed, referring
from streams import MINUTE, draw, reference, write_lines
from waiting import until
from windows import latest

EVENTS = draw(600, span=3 * MINUTE)
EARLY, LATE = EVENTS[:250], EVENTS[250:]


@pytest.fixture
def registry():
    with closing(Registry()) as registry:
        yield registry


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = write_lines(tmp_path_factory.mktemp("plain") / "events.jsonl", EVENTS)
    return latest(replay(path, "--reference", reference(), "--window", "1m"))


@pytest.mark.parametrize("kind", ["avro", "protobuf", "json"])
def test_a_schema_evolves_in_mid_stream(deployment, registry, plain, kind):
    early = map(framed(kind, 0, registry, deployment.folder), EARLY)
    onboard(deployment, "m", early, reference(), "--classes", "on_time,late", "--registry", registry.url)
    deployment.start().await_metric("events_total", len(EARLY))
    deployment.send(map(framed(kind, 1, registry, deployment.folder), LATE))
    deployment.await_windows(plain)
    assert not deployment.rejected()


def test_local_schema_files(deployment, registry, plain):
    for kind in ("avro", "protobuf"):
        serialize, settings = bare(kind, deployment.folder)
        deployment.monitor(kind, **settings)
        deployment.send(map(serialize, EVENTS), kind)
        deployment.monitor(f"framed_{kind}", **settings)
        deployment.send(map(framed(kind, 1, registry, deployment.folder), EVENTS), f"framed_{kind}")
    deployment.start()
    for monitor in deployment.config["monitors"]:
        deployment.await_windows(plain, monitor)


@pytest.mark.parametrize("status", [503, 404, 403])
def test_a_registry_that_is_down_pauses_the_stream_and_rejects_nothing(deployment, registry, plain, status):
    early, late = (framed("avro", version, registry, deployment.folder) for version in (0, 1))
    deployment.config["registry"] = {"url": registry.url}
    deployment.monitor()
    deployment.send(map(early, EARLY))
    daemon = deployment.start()
    daemon.await_metric("events_total", len(EARLY))

    records = list(map(late, LATE))
    registry.outage = status
    deployment.send(records)
    until(lambda: registry.refusals >= 2, "the daemon to ask again")
    daemon.await_metric("consumer_lag_records", len(LATE))
    assert daemon.metric("events_total") == len(EARLY)

    registry.outage = None
    deployment.await_windows(plain)
    assert daemon.metric("events_rejected_total") == 0


def test_a_schema_that_the_registry_lacks_rejects_its_record_only(deployment, registry, plain):
    records = list(map(framed("avro", 0, registry, deployment.folder), EVENTS))
    deployment.config["registry"] = {"url": registry.url}
    deployment.monitor()
    deployment.send([b"\0\0\0\0\x63" + records[0][5:], records[0][:-3], *records])
    daemon = deployment.start()
    deployment.await_windows(plain)
    daemon.await_metric("events_rejected_total", 2, reason="undecodable")


def test_what_serializers_write_besides(deployment, registry, plain):
    deployment.config["registry"] = {"url": registry.url}
    senders = {f"headed_{kind}": headed(kind, 1, registry, deployment.folder) for kind in ("avro", "protobuf", "json")}
    for name, serialize in (senders | {"edition": framed("protobuf", 2, registry, deployment.folder)}).items():
        deployment.monitor(name)
        deployment.send(map(serialize, EVENTS), name)
    deployment.monitor("referring", scores="out.scores")
    deployment.send(map(referring(registry), EVENTS), "referring")
    deployment.start()
    for monitor in deployment.config["monitors"]:
        deployment.await_windows(plain, monitor)


def test_an_id_is_looked_up_in_the_context_of_the_topic(deployment, registry, plain):
    framed("avro", 0, registry, deployment.folder)(EVENTS[0])
    serialize, _ = bare("avro", deployment.folder)
    deployment.config["registry"] = {"url": registry.url}
    deployment.monitor()
    topic = deployment.config["monitors"]["m"]["topic"]
    registry.contexts[f"{topic}-value"] = {1: {"schema": json.dumps(AVRO[1])}}
    deployment.send(b"\0\0\0\0\1" + serialize(event) for event in EVENTS)
    deployment.start()
    deployment.await_windows(plain)


def test_a_schema_that_was_missing_is_asked_for_again(deployment, registry):
    serialize, _ = bare("avro", deployment.folder)
    record = b"\0\0\0\0\1" + serialize(EVENTS[0])
    deployment.config["registry"] = {"url": registry.url}
    deployment.monitor()
    deployment.send([record])
    daemon = deployment.start()
    daemon.await_metric("events_rejected_total", 1, reason="undecodable")
    assert framed("avro", 1, registry, deployment.folder)(EVENTS[0]) == record

    def is_counted() -> bool:
        deployment.send([record])
        return bool(daemon.metric("events_total") > 0)

    until(is_counted, "a record of the new schema to count")


def test_a_lasting_failure_of_one_schema_rejects_its_records_only(deployment, registry, plain):
    records = list(map(framed("avro", 0, registry, deployment.folder), EVENTS))
    deployment.config["registry"] = {"url": registry.url}
    for status in (500, 403):
        registry.broken[status] = status
        deployment.monitor(f"m{status}")
        stray = b"\0" + status.to_bytes(4, "big") + records[0][5:]
        deployment.send([records[0], stray, stray, *records[1:]], f"m{status}")
    daemon = deployment.start()
    for monitor in deployment.config["monitors"]:
        deployment.await_windows(plain, monitor)
        daemon.await_metric("events_rejected_total", 2, monitor=monitor, reason="undecodable")
