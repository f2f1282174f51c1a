"""Topics that are made again, lose their records to retention, or are made while brokers are away."""

from contextlib import closing

import pytest

from broker import cluster, running
from client import Kafka
from deployment import Deployment
from streams import EPOCH, MINUTE, draw, spread
from waiting import until

BEFORE = draw(900, span=3 * MINUTE)
# The new topic has more records than were read of the old one, so the old offsets would be valid in it.
AFTER = draw(3_000, start=EPOCH + 3 * MINUTE, span=5 * MINUTE)
# By monitor. The old topic has three.
PARTITIONS = {"fewer": 1, "same": 3, "more": 5}


def recreate(kafka, topic, partitions, records):
    kafka.delete(topic)
    kafka.create(topic, partitions)
    kafka.send(topic, spread(records, partitions))


@pytest.mark.parametrize("state", ["running", "frozen", "stopped"])
def test_a_topic_that_is_made_again_is_read_from_its_start(deployment, state):
    """A frozen instance wakes to a topic that is already full, with no moment at which it was missing."""
    kafka = deployment.kafka
    audits = deployment.topic("audits")
    kafka.create(audits, 2)
    kafka.send(audits, spread(BEFORE[:40], 2))
    topics = {name: deployment.monitor(name, partitions=3) for name in PARTITIONS}
    deployment.config["monitors"]["same"]["audit_topic"] = audits
    for name in topics:
        deployment.send(spread(BEFORE, 3), name)
    daemon = deployment.start()
    for name in topics:
        deployment.await_events(len(BEFORE), name)
    daemon.await_metric("audit_labels_total", 40)

    if state == "frozen":
        daemon.pause()
    elif state == "stopped":
        daemon.stop()
    for name, topic in topics.items():
        recreate(kafka, topic, PARTITIONS[name], AFTER)
    recreate(kafka, audits, 1, AFTER[:100])
    if state == "frozen":
        daemon.resume()
    elif state == "stopped":
        daemon = deployment.start()

    for name in topics:
        deployment.await_windows(deployment.replay(BEFORE + AFTER, name), name, ["events"])
        daemon.await_metric("topics_recreated_total", 2 if name == "same" else 1, monitor=name)
        # The partitions that are gone do not hold the frontier.
        until(
            lambda name=name: daemon.metric("frontier_timestamp_seconds", monitor=name) > (EPOCH + 6 * MINUTE) / 1e3,
            "the frontier to follow the new topic",
        )
    until(lambda: sum(r.get("audited", 0) for r in deployment.windows("same").values()) == 140, "every label")
    assert "was made again" in daemon.log()
    assert daemon.metric("records_skipped_total") == 0


def test_a_stop_outlasts_the_retention_of_the_panes_topic(deployment):
    """Events are still arriving at the stop. The group offsets of `expired` go too, as they do after a week."""
    names = ["kept", "expired"]
    for name in names:
        deployment.monitor(name, partitions=2)
        deployment.send(spread(BEFORE, 2), name)
    first = deployment.start()
    for name in names:
        deployment.await_events(len(BEFORE), name)
    for name in names:
        deployment.send(spread(AFTER[:1_000], 2), name)
    first.stop()
    for name in names:
        deployment.kafka.truncate(f"{deployment.prefix}.{name}.panes")
    groups = [f"{deployment.prefix}.expired.{stage}" for stage in ("ingest", "estimate")]
    for deletion in deployment.kafka.admin.delete_consumer_groups(groups).values():
        deletion.result()

    for name in names:
        deployment.send(spread(AFTER[1_000:], 2), name)
    deployment.start()
    for name in names:
        deployment.await_windows(deployment.replay(BEFORE + AFTER, name), name)


def test_summaries_that_are_deleted_unread_stop_the_monitor(deployment):
    """An open transaction keeps the estimate stage from reading what ingest has committed."""
    deployment.monitor()
    deployment.send(BEFORE)
    first = deployment.start()
    deployment.await_events(len(BEFORE))
    panes = f"{deployment.prefix}.m.panes"
    blocker = deployment.kafka.producer({"transactional.id": panes, "transaction.timeout.ms": 600_000})
    blocker.init_transactions()
    blocker.begin_transaction()
    deployment.kafka.send(panes, [b"never committed"], blocker)
    deployment.send(AFTER)
    first.await_metric("events_total", len(BEFORE + AFTER))
    first.stop()
    blocker.abort_transaction()
    deployment.kafka.truncate(panes)

    second = deployment.start()
    assert second.exit_status() == 1
    assert "summaries were deleted" in second.log()


def test_a_first_start_while_a_broker_is_away_replicates_to_all(tmp_path):
    brokers = cluster(tmp_path, 3)
    for broker in brokers:
        # With these, the cluster works without one of its brokers, and says nothing of how many it has.
        broker.properties |= {"offsets.topic.replication.factor": "2", "transaction.state.log.replication.factor": "2"}
    with running(*brokers) as addresses:
        whole = Kafka(addresses)
        until(lambda: len(whole.admin.list_topics().brokers) == 3, "every broker")
        brokers[2].stop()
        kafka = Kafka(f"{brokers[0].address},{brokers[1].address}")
        until(lambda: len(kafka.admin.list_topics().brokers) == 2, "the broker to be missed")
        with closing(Deployment(kafka, tmp_path)) as deployment:
            deployment.monitor()
            deployment.start()
            control = f"{deployment.prefix}.m.control"
            until(lambda: control in kafka.topics(), "the last topic")
            own = [topic for name, topic in kafka.topics().items() if name.startswith(deployment.prefix)]
            assert [len(topic.partitions[0].replicas) for topic in own] == [3] * 6
