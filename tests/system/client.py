"""The tests' own Kafka client: topics, input, and output as a `read_committed` consumer sees it."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    ConsumerGroupState,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from waiting import PATIENCE, until

Json = dict[str, Any]


@dataclass
class Record:
    """A Kafka record. On the way in, a value that is neither bytes nor None is sent as JSON."""

    value: Any
    partition: int = 0
    key: bytes | None = None
    headers: dict[str, bytes] = field(default_factory=dict)
    timestamp: int = 0
    offset: int = -1


class Kafka:
    def __init__(self, brokers: str, properties: Mapping[str, str] | None = None) -> None:
        self.brokers = brokers
        self.config: Json = {
            "bootstrap.servers": brokers,
            "reconnect.backoff.max.ms": 500,
            "logger": logging.getLogger("librdkafka"),
            **(properties or {}),
        }
        self.admin = AdminClient(self.config)
        self._producer = self.producer()

    def producer(self, properties: Json | None = None) -> Producer:
        usual = {"enable.idempotence": True, "compression.type": "lz4", "queue.buffering.max.messages": 0}
        return Producer(self.config | usual | (properties or {}))

    def topics(self) -> dict[str, Any]:
        return dict(self.admin.list_topics(timeout=PATIENCE).topics)

    def create(self, topic: str, partitions: int = 1, settings: Mapping[str, str] | None = None) -> None:
        replication = len(self.admin.list_topics(timeout=PATIENCE).brokers)
        request = NewTopic(topic, partitions, replication, config={"retention.ms": "-1", **(settings or {})})
        self.admin.create_topics([request])[topic].result()
        self._await_partitions(topic, partitions)

    def grow(self, topic: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self._await_partitions(topic, partitions)

    def delete(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result()
        until(lambda: topic not in self.topics(), f"{topic} to be gone")
        # A producer keeps the old topic's partitions and sequence numbers.
        self._producer = self.producer()

    def truncate(self, topic: str) -> None:
        """Deletes every record of partition 0, as retention does in time."""
        (deletion,) = self.admin.delete_records([TopicPartition(topic, 0, OFFSET_END)]).values()
        deletion.result()

    def _await_partitions(self, topic: str, count: int) -> None:
        def led() -> bool:
            partitions = self._producer.list_topics(topic, timeout=PATIENCE).topics[topic].partitions
            return sum(partition.leader >= 0 for partition in partitions.values()) == count

        until(lambda: topic in self.topics() and led(), f"{count} partitions of {topic}")

    def settings(self, topic: str) -> dict[str, str]:
        (answer,) = self.admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
        return {name: entry.value for name, entry in answer.result().items()}

    def members(self, group: str) -> int:
        """How many members a group has. 0 while it rebalances."""
        described = self.admin.describe_consumer_groups([group], request_timeout=PATIENCE)[group].result()
        return len(described.members) if described.state == ConsumerGroupState.STABLE else 0

    def send(self, topic: str, records: Iterable[Any], producer: Producer | None = None) -> None:
        """Sends and waits for the acknowledgements. Whatever is not a `Record` is a value for partition 0."""
        producer = self._producer if producer is None else producer
        failures: list[KafkaError | None] = []
        for item in records:
            record = item if isinstance(item, Record) else Record(item)
            raw = record.value is None or isinstance(record.value, bytes)
            producer.produce(
                topic,
                record.value if raw else json.dumps(record.value).encode(),
                record.key,
                partition=record.partition,
                timestamp=record.timestamp,
                headers=list(record.headers.items()),
                on_delivery=lambda error, _: failures.append(error),
            )
        assert producer.flush(2 * PATIENCE) == 0
        assert not any(failures), next(filter(None, failures))

    def tail(self, topic: str) -> "Tail":
        return Tail(self, topic)


class Tail:
    """Follows a topic of one partition from its start. The topic need not exist yet."""

    def __init__(self, kafka: Kafka, topic: str) -> None:
        self._kafka, self._topic = kafka, topic
        self._consumer: Consumer | None = None
        self._records: list[Record] = []

    def read(self) -> list[Record]:
        """Every committed record that has arrived so far."""
        if self._consumer is None:
            if self._topic not in self._kafka.topics():
                return []
            settings = {"group.id": "tests", "enable.auto.commit": False, "isolation.level": "read_committed"}
            self._consumer = Consumer(self._kafka.config | settings | {"fetch.queue.backoff.ms": 10})
            self._consumer.assign([TopicPartition(self._topic, 0, OFFSET_BEGINNING)])
        while messages := self._consumer.consume(10_000, 0.02):
            self._records += (_record(message) for message in messages if not message.error())
        return self._records

    def read_to_end(self) -> list[Record]:
        """Every record that was committed before this call."""
        settings = {"group.id": "tests", "enable.auto.commit": False, "isolation.level": "read_committed"}
        consumer = Consumer(self._kafka.config | settings | {"enable.partition.eof": True, "fetch.wait.max.ms": 10})
        consumer.assign([TopicPartition(self._topic, 0, OFFSET_BEGINNING)])
        records = []
        try:
            while (message := consumer.poll(PATIENCE)) is not None:
                if (error := message.error()) is None:
                    records.append(_record(message))
                elif error.code() == KafkaError._PARTITION_EOF:
                    return records
                else:
                    raise KafkaException(error)
        finally:
            consumer.close()
        raise AssertionError(f"the end of {self._topic} was not reached")

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()


def _record(message: Any) -> Record:
    headers = dict(message.headers() or [])
    return Record(message.value(), 0, message.key(), headers, message.timestamp()[1], message.offset())
