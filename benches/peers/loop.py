"""A hand-tuned confluent-kafka, orjson and NumPy loop. It commits nothing and survives no crash.

python loop.py BROKERS TOPIC EVENTS P0,P1,P2
"""

import gc
import sys
from collections import defaultdict
from itertools import chain
from operator import itemgetter

import numpy as np
import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition
from mixture import Floats, sld

MINUTE, LATENESS = 60_000, 10_000


def main(brokers: str, topic: str, events: int, prior: Floats) -> None:
    gc.disable()
    tuning = {"fetch.queue.backoff.ms": 10, "enable.auto.commit": False, "enable.auto.offset.store": False}
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "loop", **tuning})
    clocks = dict.fromkeys(consumer.list_topics(topic).topics[topic].partitions, 0)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in clocks])
    windows: defaultdict[int, list[Floats]] = defaultdict(list)
    while events:
        if not (messages := consumer.consume(min(events, 2_000), 0.1)):
            continue
        events -= len(messages)
        # One call parses the batch, and no Python bytecode runs for an event.
        parsed = orjson.loads(b"[%b]" % b",".join(map(Message.value, messages)))  # type: ignore[arg-type]
        minutes = np.fromiter(map(itemgetter("ts"), parsed), np.int64, len(parsed)) // MINUTE
        flat = np.fromiter(chain.from_iterable(map(itemgetter("scores"), parsed)), np.float64, len(parsed) * len(prior))
        scores = flat.reshape(-1, len(prior))
        first, last = int(minutes.min()), int(minutes.max())
        for minute in range(first, last + 1):
            if len(rows := scores if first == last else scores[minutes == minute]):
                windows[minute * MINUTE].append(rows)
        # A clock that lags only delays a window, so a sample of the events is enough.
        for message, event in zip(messages[::200], parsed[::200], strict=True):
            clocks[message.partition()] = event["ts"]
        frontier = min(clocks.values()) - LATENESS
        for start in sorted(start for start in windows if start + MINUTE <= frontier or not events):
            rows = np.asfortranarray(np.concatenate(windows.pop(start)))
            print(orjson.dumps({"start": start, "events": len(rows), "sld": sld(rows, prior)}).decode(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), np.array(sys.argv[4].split(","), dtype=np.float64))
