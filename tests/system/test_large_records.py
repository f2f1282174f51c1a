"""Records that unpack to far more than they take in Kafka, and window records that outgrow a message."""

import json

import numpy as np
import pytest

from client import Record
from daemon import priorwatch
from streams import EPOCH, MINUTE, draw, spread
from waiting import until

BEFORE = draw(400, span=2 * MINUTE)
AFTER = draw(400, start=EPOCH + 2 * MINUTE, span=2 * MINUTE)
# The producer batches whatever is sent at once.
BATCHING = {"message.max.bytes": 200_000_000, "batch.size": 200_000_000, "linger.ms": 60_000}


def padded(event, size):
    return json.dumps(event).encode()[:-1] + b', "text": "' + b"x" * size + b'"}'


def test_a_batch_that_cannot_be_unpacked_is_skipped_and_reported(deployment):
    """Each monitor's name is its codec. One batch has only the large record, and one has 37 others with it."""
    codecs = ["zstd", "gzip"]
    large = padded(BEFORE[-1], 120_000_000)
    for codec in codecs:
        topic = deployment.monitor(codec, partitions=2)
        producer = deployment.kafka.producer(BATCHING | {"compression.type": codec})
        deployment.send(spread(BEFORE, 2), codec)
        deployment.kafka.send(topic, [Record(large, 0)], producer)
        deployment.kafka.send(topic, [Record(value, 1) for value in [*BEFORE[:20], large, *BEFORE[:17]]], producer)
        deployment.send(spread(AFTER, 2), codec)
    daemon = deployment.start()

    for codec in codecs:
        windows = deployment.await_windows(deployment.replay(BEFORE + AFTER, codec), codec, ["events"])
        assert any("incomplete" in record["flags"] for record in windows.values())
        daemon.await_metric("records_skipped_total", 39, monitor=codec)
    until(lambda: len(deployment.rejected()) == 4, "the reports")
    facts = ["monitor", "reason", "partition", "offset"]
    assert {tuple(record.headers[fact].decode() for fact in facts) for record in deployment.rejected()} == {
        (codec, "unreadable", partition, "200") for codec in codecs for partition in "01"
    }
    assert daemon.metric("recoveries_total") == 0
    report = priorwatch("check", "--config", deployment.write()).stdout
    assert report.count("of the newest events are accepted") == len(codecs)


@pytest.mark.parametrize(
    ("codec", "count", "size", "most"),
    [("zstd", 60, 15_000_000, 450e6), ("zstd", 900, 1_000_000, 350e6), ("gzip", 30, 15_000_000, 350e6)],
)
def test_what_a_fetch_unpacks_to_is_bounded(deployment, codec, count, size, most):
    """One fetch holds all the zstd records, which would take 900 MB if it were unpacked whole."""
    topic = deployment.monitor()
    producer = deployment.kafka.producer({"message.max.bytes": 20_000_000, "compression.type": codec})
    value = padded(BEFORE[0], size)
    for _ in range(count):
        deployment.kafka.send(topic, [value], producer)
    daemon = deployment.start()
    deployment.await_events(count)
    assert daemon.peak_memory() < most


def test_a_window_record_that_outgrows_a_message_is_refused_or_given_room(deployment):
    random = np.random.default_rng(0)
    classes = [random.bytes(125).hex() for _ in range(1_000)]
    deployment.monitor(reference=None, classes=classes, training_prior=[0.001] * 1_000)
    for command in ("check", "run"):
        assert "a Kafka message holds" in priorwatch(command, "--config", deployment.write(), status=2).stderr

    deployment.config["kafka"]["properties"] = {"message.max.bytes": "4000000"}
    deployment.send({"ts": EPOCH, "scores": scores.tolist()} for scores in random.dirichlet([0.05] * 1_000, 50))
    deployment.start()
    deployment.await_events(50)
