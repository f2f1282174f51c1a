"""A broker, and topics on it that hold a backlog or carry a live stream."""

import hashlib
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from system import Broker, Kafka, running, until
from traffic import Source, Traffic

LATEST = OffsetSpec.latest()  # type: ignore[no-untyped-call]


@contextmanager
def connect(brokers: str | None) -> Iterator[Kafka]:
    """To these brokers, or else to one that lasts as long as the block."""
    with ExitStack() as stack:
        if brokers is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            brokers = stack.enter_context(running(Broker(folder, {})))
        yield Kafka(brokers)


def unique() -> str:
    return f"bench-{uuid.uuid4().hex[:8]}"


def delete(kafka: Kafka, part: str) -> None:
    """Deletes the topics whose names hold this."""
    if names := [name for name in kafka.topics() if part in name]:
        for deletion in kafka.admin.delete_topics(names).values():
            deletion.result()
        until(lambda: not kafka.topics().keys() & names, f"{names} to be deleted")


@contextmanager
def scratch(kafka: Kafka, partitions: int) -> Iterator[str]:
    """An empty topic. It is deleted after the block, with any that are named after it."""
    kafka.create(topic := unique(), partitions)
    try:
        yield topic
    finally:
        delete(kafka, topic)


class Sender:
    """Deals records to the partitions in turn. Each partition has one key, as Quix Streams' windows need a key."""

    def __init__(self, kafka: Kafka, topic: str, traffic: Traffic, more: dict[str, str | int]) -> None:
        settings = {
            "compression.type": traffic.compression,
            "batch.num.messages": traffic.batch,
            "linger.ms": 500,
            "queue.buffering.max.messages": 500_000,
            "queue.buffering.max.kbytes": 256 << 10,
            "delivery.report.only.error": True,
        }
        self.producer: Producer = kafka.producer(settings | more)
        self._topic = topic
        self._places = cycle([(b"%d" % partition, partition) for partition in range(traffic.partitions)])

    def send(self, records: list[bytes]) -> None:
        produce, topic = self.producer.produce, self._topic
        for record, (key, partition) in zip(records, self._places, strict=False):
            while True:
                try:
                    produce(topic, record, key, partition)
                    break
                except BufferError:
                    self.producer.poll(0.01)

    def fill(self, traffic: Traffic) -> None:
        for records in Source(traffic).backlog():
            self.send(records)
        self.producer.flush()


def backlog(kafka: Kafka, traffic: Traffic) -> str:
    """The topic that holds this traffic. It is filled unless an earlier run left it whole."""
    topic = f"backlog-{hashlib.sha256(repr(traffic).encode()).hexdigest()[:12]}"
    if _length(kafka, topic) != traffic.records:
        print(f"Filling {topic} with {traffic}", file=sys.stderr)
        delete(kafka, topic)
        kafka.create(topic, traffic.partitions)
        Sender(kafka, topic, traffic, {}).fill(traffic)
        until(lambda: _length(kafka, topic) == traffic.records, f"{traffic.records} records in {topic}")
    return topic


def _length(kafka: Kafka, topic: str) -> int:
    if (found := kafka.topics().get(topic)) is None:
        return 0
    ends = kafka.admin.list_offsets({TopicPartition(topic, number): LATEST for number in found.partitions})
    return sum(end.result().offset for end in ends.values())


@contextmanager
def live(kafka: Kafka, topic: str, traffic: Traffic, tick: float) -> Iterator[None]:
    """Sends events at the traffic's rate while the block runs: every `tick` seconds, those that fell due."""
    source, sender, stop = Source(traffic), Sender(kafka, topic, traffic, {"linger.ms": 5}), threading.Event()

    def feed() -> None:
        began, sent, apart = 1_000 * time.time(), 0, 60_000 / traffic.rate
        while not stop.wait(tick):
            due = int((1_000 * time.time() - began) / apart)
            sender.send(source.records((began + apart * np.arange(sent, due)).astype(np.int64)))
            sent = max(sent, due)
        sender.producer.flush()

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            yield
        finally:
            stop.set()
            feeding.result()
