"""An endless known stream, produced in the background whatever becomes of the broker."""

import threading

from client import Json, Kafka, Record
from streams import EPOCH, MINUTE, SECOND, draw, spread

# Event time runs about a hundred times as fast as the wall clock.
TICK, PACE, EVENTS = 10 * SECOND, 0.1, 60
STEADY, SHIFTED = (0.77, 0.23), (0.5, 0.5)


class Feeder(threading.Thread):
    """Each tick has events for every partition and one bad record. Six minutes in every twenty are shifted."""

    def __init__(self, kafka: Kafka, topic: str, partitions: int, seed: int) -> None:
        super().__init__(daemon=True)
        self._kafka, self._topic, self._seed = kafka, topic, seed
        self._ending = threading.Event()
        self.partitions = partitions
        self.time = EPOCH
        self.events: list[Json] = []
        self.bad = 0

    def run(self) -> None:
        while not self._ending.wait(PACE):
            self.tick()

    def tick(self) -> None:
        shares = SHIFTED if (self.time - EPOCH) // MINUTE % 20 >= 14 else STEADY
        events = draw(EVENTS, shares, start=self.time, span=TICK, seed=self._seed)
        bad = Record(b"garbage", self.bad % self.partitions, b"%d" % self.bad)
        self._kafka.send(self._topic, [*spread(events, self.partitions), bad])
        self.events += events
        self.bad += 1
        self.time += TICK

    def close(self) -> None:
        self._ending.set()
        self.join()
