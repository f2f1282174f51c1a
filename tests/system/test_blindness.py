"""A monitor that cannot see says so, and the commands and probes that look at it are not misled."""

import http.client
import socket
import time
from contextlib import ExitStack, closing

import pytest

from client import Record
from daemon import priorwatch
from streams import EPOCH, MINUTE, draw, spread
from waiting import until

EVENTS = draw(1_000, span=5 * MINUTE)


def test_instances_that_count_different_events_say_so_until_a_rolling_change_ends(deployment):
    """The one partition of `single` leaves an instance with nothing to read."""
    for name, partitions in (("shared", 2), ("single", 1)):
        deployment.monitor(name, partitions, where={"region": ["eu"]})
    deployment.monitor("reordered", 2, where={"region": ["eu", "us"]}, min_effect=0.02)
    old = deployment.start().ready()
    monitors = deployment.config["monitors"]
    monitors["shared"]["where"] = monitors["single"]["where"] = {"region": ["us"]}
    monitors["reordered"] |= {"where": {"region": ["us", "eu"]}, "min_effect": 0.03}
    new = deployment.start().ready()

    def disagreeing(*daemons):
        samples = [sample for daemon in daemons for sample in daemon.samples("settings_disagree")]
        return {sample.labels["monitor"]: sample.value for sample in samples}

    until(lambda: disagreeing(old, new) == {"shared": 1, "single": 1, "reordered": 0}, "two disagreements")
    hashes = [{s.labels["monitor"]: s.labels["hash"] for s in each.samples("settings_info")} for each in (old, new)]
    assert {name for name in monitors if hashes[0][name] != hashes[1][name]} == {"shared", "single"}

    old.stop()
    deployment.send(spread(EVENTS, 2), "shared")
    deployment.await_windows(deployment.replay(EVENTS, "shared"), "shared")
    until(lambda: disagreeing(new) == dict.fromkeys(monitors, 0), "the disagreements to end")


def test_a_monitor_that_publishes_nothing_shows_for_how_long(deployment):
    """A partition without events holds the frontier."""
    deployment.monitor(partitions=2, idle_after="1h")
    deployment.send(EVENTS)
    daemon = deployment.start().ready()
    daemon.await_metric("unpublished_events", len(EVENTS))
    moved = daemon.metric("frontier_moved_timestamp_seconds")
    until(lambda: daemon.metric("unpublished_seconds") >= 3, "the wait to show")
    assert daemon.metric("frontier_moved_timestamp_seconds") == moved > 0
    assert daemon.metric("publish_interval_seconds") == 61

    deployment.send(Record(event, 1) for event in EVENTS)
    until(deployment.published, "a window")
    until(lambda: daemon.metric("frontier_moved_timestamp_seconds") > moved, "the frontier to have moved")


def test_a_backlog_of_audit_labels_waits_for_its_events(deployment):
    audits = deployment.topic("audits")
    deployment.kafka.create(audits)
    deployment.monitor(audit_topic=audits, memory="16MiB", windows=["10s"])
    deployment.send(EVENTS)
    count = 1_000_000
    label = b'{"ts": %d, "scores": [0.7, 0.3], "label": "late"}'
    deployment.kafka.send(audits, (label % (EPOCH + 100 * number) for number in range(count)))
    daemon = deployment.start()
    deployment.await_events(len(EVENTS), window="10s")

    until(lambda: daemon.metric("audit_partitions_paused") == 1, "the audit partition to be paused")
    assert daemon.metric("audit_lag_records") > count / 4
    assert daemon.peak_memory() < 150e6


@pytest.mark.parametrize("ending", ["open", "aborted"])
def test_init_and_check_see_the_records_behind_a_transaction(deployment, ending):
    topic = deployment.monitor(scores="nowhere")
    deployment.send(EVENTS)
    producer = deployment.kafka.producer({"transactional.id": topic, "transaction.timeout.ms": 600_000})
    producer.init_transactions()
    producer.begin_transaction()
    deployment.kafka.send(topic, [{"ts": EPOCH, "nowhere": [0.5, 0.5]}] * 20_000, producer)
    if ending == "aborted":
        producer.abort_transaction()

    assert "nowhere" in priorwatch("check", "--config", deployment.write(), status=2).stdout
    deployment.config["monitors"]["m"]["scores"] = "scores"
    assert "1000 of the newest events are accepted" in priorwatch("check", "--config", deployment.write()).stdout
    reference = deployment.config["monitors"]["m"]["reference"]
    brokers = deployment.kafka.brokers
    written = priorwatch("init", "--brokers", brokers, "--topic", topic, "--reference", reference).stdout
    assert '# segments = ["region"' in written, "only the committed events have a region"


def test_pollers_and_silent_connections_do_not_delay_a_probe(deployment):
    """A connection that waited for a place would get one only when another timed out, after 10 s."""
    deployment.monitor()
    daemon = deployment.start().ready()
    host, port = daemon.address.split(":")
    with ExitStack() as held:
        pollers = [held.enter_context(closing(http.client.HTTPConnection(host, int(port)))) for _ in range(300)]
        began = time.monotonic()
        for poller in pollers:
            poller.request("GET", "/api/monitors")
            assert poller.getresponse().read()
        for _ in range(300):
            held.enter_context(socket.create_connection((host, int(port))))
        assert daemon.get("/healthz") == (200, "ok\n")
        assert time.monotonic() - began < 10

        kept = pollers[0].sock
        pollers[0].request("GET", "/healthz")
        assert pollers[0].getresponse().status == 200
        assert pollers[0].sock is kept
