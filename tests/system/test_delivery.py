"""Each record counts once, whatever happens to offsets, transactions, partitions and instances."""

import pytest
from confluent_kafka import KafkaException, TopicPartition

from client import Record
from streams import EPOCH, MINUTE, SECOND, draw, spread
from waiting import until

EVENTS = draw(3_000, span=6 * MINUTE)
# Both cuts fall inside a window.
EARLY, MIDDLE, LATE = EVENTS[:1_200], EVENTS[1_200:2_100], EVENTS[2_100:]


def transactional(deployment, name):
    producer = deployment.kafka.producer({"transactional.id": name, "transaction.timeout.ms": 600_000})
    producer.init_transactions()
    return producer


def test_aborted_input_is_not_counted(deployment):
    """The partitions end in aborted records and markers, and only being caught up can close the last window."""
    topic = deployment.monitor(partitions=2)
    producer = transactional(deployment, topic)
    daemon = deployment.start()
    for events in (EARLY, MIDDLE, LATE):
        for end in (producer.commit_transaction, producer.abort_transaction):
            producer.begin_transaction()
            deployment.kafka.send(topic, spread(events, 2), producer)
            end()

    deployment.await_windows(deployment.replay(EVENTS))
    daemon.await_metric("events_total", len(EVENTS))
    daemon.await_metric("consumer_lag_records", 0)


@pytest.mark.parametrize("stages", [["ingest"], ["ingest", "estimate"]], ids=" and ".join)
def test_expired_offsets_count_nothing_twice(deployment, stages):
    deployment.monitor(partitions=3)
    deployment.send(spread(EARLY, 3))
    first = deployment.start()
    first.await_metric("events_total", len(EARLY))
    first.stop()
    for deletion in deployment.kafka.admin.delete_consumer_groups(
        [f"{deployment.prefix}.m.{stage}" for stage in stages]
    ).values():
        deletion.result()

    deployment.send(spread(MIDDLE + LATE, 3))
    second = deployment.start()
    deployment.await_windows(deployment.replay(EVENTS))
    second.await_metric("events_total", len(MIDDLE + LATE))


def test_records_deleted_unread_are_reported(deployment):
    topic = deployment.monitor()
    deployment.send(EARLY)
    first = deployment.start()
    first.await_metric("events_total", len(EARLY))
    first.stop()
    deployment.send(MIDDLE + LATE)
    (deletion,) = deployment.kafka.admin.delete_records([TopicPartition(topic, 0, len(EARLY + MIDDLE))]).values()
    deletion.result()

    second = deployment.start()
    expected = deployment.replay(EARLY + LATE)
    for cut in ("2024-01-01T00:02:00Z", "2024-01-01T00:04:00Z"):
        expected["1m", "all", cut]["flags"].append("incomplete")
    deployment.await_windows(expected)
    second.await_metric("records_skipped_total", len(MIDDLE))


def test_partitions_added_while_running(deployment):
    topic = deployment.monitor(partitions=2)
    deployment.send(spread(EARLY, 2))
    deployment.start().await_metric("events_total", len(EARLY))
    deployment.kafka.grow(topic, 5)
    deployment.send(spread(MIDDLE + LATE, 5))
    deployment.await_windows(deployment.replay(EVENTS))


def test_instances_share_the_input_and_one_has_the_gauges(deployment):
    deployment.monitor(partitions=6, idle_after="1h")
    deployment.send(spread(EARLY, 6))
    daemons = [deployment.start()]
    deployment.await_events(1_000)

    # Kafka gives the panes topic to the member whose id sorts first, so this takes the gauges away.
    deployment.config["kafka"]["properties"] = {"client.id": "a-newcomer"}
    daemons += [deployment.start().ready(), deployment.start().ready()]
    until(lambda: deployment.kafka.members(f"{deployment.prefix}.m.ingest") == 3, "three members")
    deployment.send(spread(MIDDLE, 6))
    deployment.await_events(2_000)
    until(lambda: sum(daemon.metric("events_total") for daemon in daemons) == len(EARLY + MIDDLE), "the counters")

    def gauges():
        return [(daemon.metric("estimating"), bool(daemon.samples("prevalence"))) for daemon in daemons]

    until(lambda: sorted(gauges()) == [(0, False), (0, False), (1, True)], lambda: f"one owner, not {gauges()}")
    assert gauges()[0] == (0, False)
    assert all(daemon.metric("events_total") > 0 for daemon in daemons)

    for daemon in daemons[1:]:
        daemon.stop()
    until(lambda: daemons[0].samples("prevalence"), "the gauges to come back with no new event")
    deployment.send(spread(LATE + draw(60, start=EPOCH + 6 * MINUTE, span=30 * SECOND), 6))
    deployment.await_windows(deployment.replay(EVENTS))


def test_an_old_owners_open_transaction_is_fenced(deployment):
    deployment.monitor()
    deployment.send(EARLY)
    first = deployment.start()
    deployment.await_events(len(EARLY))
    first.stop()
    zombie = transactional(deployment, f"{deployment.prefix}.m.estimate")
    zombie.begin_transaction()
    for topic in ("m.state", "trend"):
        deployment.kafka.send(f"{deployment.prefix}.{topic}", [Record(b"never committed", key=b"head#0")], zombie)

    deployment.send(MIDDLE + LATE)
    deployment.start()
    deployment.await_windows(deployment.replay(EVENTS))
    with pytest.raises(KafkaException):
        zombie.commit_transaction()


def test_a_restore_reads_past_an_open_transaction_to_the_true_end(deployment):
    deployment.monitor()
    deployment.send(EARLY)
    first = deployment.start()
    deployment.await_events(len(EARLY))
    blocker = transactional(deployment, f"{deployment.prefix}-blocker")
    blocker.begin_transaction()
    deployment.kafka.send(f"{deployment.prefix}.m.state", [Record(b"never committed", key=b"head#0")], blocker)
    deployment.send(MIDDLE)
    deployment.await_events(len(EARLY + MIDDLE))
    first.stop()

    # A restore that stopped at the last stable offset would publish the middle windows' revisions again.
    deployment.send(LATE)
    second = deployment.start()
    second.await_metric("events_total", len(LATE))
    until(lambda: deployment.kafka.members(f"{deployment.prefix}.m.estimate"), "the estimate stage")
    assert second.metric("estimating") == 0
    blocker.abort_transaction()
    deployment.await_windows(deployment.replay(EVENTS))


def test_a_long_backlog_leaves_memory_bounded(deployment):
    count, scores = 2_000_000, [str(event["scores"]).encode() for event in EVENTS]
    topic = deployment.monitor(partitions=4)
    for first in range(0, count, 200_000):
        deployment.kafka.send(
            topic,
            (
                Record(b'{"ts": %d, "scores": %s}' % (EPOCH + 5 * index, scores[index % len(scores)]), index % 4)
                for index in range(first, first + 200_000)
            ),
        )
    daemon = deployment.start()
    deployment.await_events(count)
    assert daemon.peak_memory() < 100e6
