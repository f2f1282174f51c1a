"""Feeds known streams, injects seeded faults, and compares what a `read_committed` consumer sees with `replay`.

    python tests/system/faults.py --faults 300 --seed 1

The seed fixes the streams and the order of the faults. Where each one lands depends on the machine.
"""

import argparse
import io
import logging
import math
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions, NewTopic

from broker import Broker, cluster, running, start
from client import Json, Kafka
from daemon import Daemon
from deployment import Deployment
from feeder import VERSIONS, Feeder, Topic, write_reference
from streams import MINUTE, instant
from verdict import Verdict
from waiting import PATIENCE, until

SESSION = 2.0
HASTY = {
    "session.timeout.ms": f"{SESSION * 1000:.0f}",
    "heartbeat.interval.ms": "200",
    "transaction.timeout.ms": "4000",
    "topic.metadata.refresh.interval.ms": "2000",
}
# The detectors may wait this long, in event time, for the feeder's late events.
DETECTOR_WAIT = 10 * MINUTE
# How long the whole cluster stays away. It is longer than any time-out of a call to Kafka.
OUTAGE = 35

# No partition of `orderly` is ever idle and no event late, so its trend and shifts must equal replay's too.
# `unruly` also closes windows whenever a fault starves it, and must revise them.
COMMON: Json = {"windows": ["1m", "5m/1m"], "segments": ["region"], "baseline": "reference"}
ORDERLY: Json = {"idle_after": "1d"}
UNRULY: Json = {
    "idle_after": "1s",
    "revise_for": "12h",
    "reference": "refs/{version}.parquet",
    "version_field": "model",
}

WEIGHTS = {
    "crash": 40,
    "scale": 29,
    "pause": 12,
    "restart": 11,
    "reference_away": 2,
    "recreate": 2,
    "recreate_audits": 1,
    "partition": 1,
    "broker_restart": 1,
    "leader_lost": 1,
}
# At most this many faults strike in a row without a wait for new windows.
LONGEST_RUN = 12


@dataclass
class Outcome:
    faults: Counter[str] = field(default_factory=Counter)
    # The faults after which new windows were waited for.
    recoveries: int = 0
    compared: Counter[str] = field(default_factory=Counter)
    takeovers: dict[str, float] = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)


class Trial:
    def __init__(self, deployment: Deployment, brokers: Sequence[Broker], seed: int) -> None:
        self.deployment = deployment
        self.brokers = brokers
        self.random = random.Random(seed)
        self.outcome = Outcome()
        self.references = deployment.folder / "refs"
        self.references.mkdir()
        for version in VERSIONS:
            write_reference(self.references, version)

        orderly, unruly, audits = (self._topic(*each) for each in (("orderly", 4), ("unruly", 4), ("audits", 2)))
        deployment.monitor("orderly", topic=orderly.name, **COMMON, **ORDERLY)
        deployment.monitor("unruly", topic=unruly.name, audit_topic=audits.name, **COMMON, **UNRULY)
        deployment.config["kafka"]["properties"] = HASTY
        self.feeder = Feeder(orderly, unruly, audits, seed)
        self.instances = [deployment.start()]
        self.thaws: dict[Daemon, threading.Timer] = {}
        self.growing = True
        self.run_length = 0
        self.without_reference: list[range] = []

    def inject(self, kind: str, hurried: bool) -> None:
        """Half of the faults strike while the last is still being recovered from, and more when time is short."""
        time.sleep(self.random.random())
        getattr(self, kind)()
        self.outcome.faults[kind] += 1
        self.run_length += 1
        lingers = self.random.random() < 0.5 and not hurried
        if lingers or kind.startswith("broker") or self.run_length >= LONGEST_RUN:
            self.await_progress()
            self.outcome.recoveries += 1

    def crash(self) -> None:
        self._remove().kill()
        self.instances.append(self.deployment.start())

    def restart(self) -> None:
        self._stop(self._remove())
        self.instances.append(self.deployment.start())

    def pause(self) -> None:
        """Long enough to lose the session, and at times the transaction too. The next faults do not wait for it."""
        victim = self.random.choice(self.instances)
        self._await_thaw(victim)
        victim.pause()
        self.thaws[victim] = threading.Timer(SESSION + self.random.uniform(0.5, 3.5), victim.resume)
        self.thaws[victim].start()

    def scale(self) -> None:
        """One step on the way from one instance to three and back."""
        if self.growing:
            self.instances.append(self.deployment.start())
        else:
            self._stop(self._remove())
        self.growing = {1: True, 3: False}.get(len(self.instances), self.growing)

    def reference_away(self) -> None:
        """The file of the version that is serving is missing over a restart of every instance, and comes back."""
        self.await_progress()
        began = self.feeder.time
        version = self.feeder.version(began)
        count = len(self.instances)
        while self.instances:
            self._remove().kill()
        (self.references / f"{version}.parquet").unlink()
        self.instances = [self.deployment.start() for _ in range(count)]
        self.await_progress()
        write_reference(self.references, version)

        def is_in_force() -> bool:
            samples = [s for each in self.instances for s in each.samples("unknown_versions", monitor="unruly")]
            return [sample.value for sample in samples] == [0]

        until(is_in_force, "the reference to be in force")
        self.without_reference.append(range(began - DETECTOR_WAIT, self.feeder.time))

    def recreate(self) -> None:
        self._recreate(self.feeder.unruly, "ingest")

    def recreate_audits(self) -> None:
        self._recreate(self.feeder.audits, "audit")

    def partition(self) -> None:
        """It is written to once it has an owner. Before that its events would be late, and the shifts might differ."""
        topic = self.feeder.orderly
        count = topic.partitions + 1

        def grow(admin: AdminClient) -> bool:
            if self._partitions(admin, topic.name) < count:
                admin.create_partitions([NewPartitions(topic.name, count)], request_timeout=10)[topic.name].result()
            return self._partitions(admin, topic.name) == count

        self._insist(grow, "a new partition")
        self._insist(lambda admin: len(self._offsets(admin, "orderly.ingest")) == count, "it to have an owner")
        with self.feeder.lock:
            topic.begin(count)

    def broker_restart(self) -> None:
        broker = self.random.choice(self.brokers)
        broker.stop()
        broker.start()
        self._await_replicas()

    def broker_away(self) -> None:
        for broker in self.brokers:
            broker.kill()
        time.sleep(OUTAGE)
        start(self.brokers)
        self._await_replicas()

    def leader_lost(self) -> None:
        name = self.random.choice(["trend", "orderly.panes", "unruly.state", "unruly.control"])
        topic = f"{self.deployment.prefix}.{name}"
        self.await_progress()
        leader = self._insist(
            lambda admin: max(0, admin.list_topics(timeout=10).topics[topic].partitions[0].leader), "a leader"
        )
        broker = self.brokers[leader - 1]
        broker.kill()
        self.await_progress()
        broker.start()
        self._await_replicas()

    def _recreate(self, topic: Topic, stage: str) -> None:
        """With any number of partitions. It is deleted once it has been read, so that all of its records must count."""
        partitions = self.random.randint(1, 6)

        def is_read(admin: AdminClient) -> bool:
            return +self._offsets(admin, f"unruly.{stage}") == topic.ends

        def delete(admin: AdminClient) -> bool:
            if self._partitions(admin, topic.name):
                admin.delete_topics([topic.name], request_timeout=10)[topic.name].result()
            return not self._partitions(admin, topic.name)

        with self.feeder.lock:
            self._insist(is_read, f"{topic.name} to be read")
            self._insist(delete, f"{topic.name} to be gone")
            self._create(topic.name, partitions)
            topic.begin(partitions)

    def _topic(self, name: str, partitions: int) -> Topic:
        topic = self.deployment.topic(name)
        self._create(topic, partitions)
        return Topic(self.deployment.kafka, topic, partitions, self.deployment.folder / f"{name}.jsonl")

    def _create(self, topic: str, partitions: int) -> None:
        def create(admin: AdminClient) -> bool:
            settings = {"retention.ms": "-1", "min.insync.replicas": str(len(self.brokers) // 2 + 1)}
            if not self._partitions(admin, topic):
                request = NewTopic(topic, partitions, len(self.brokers), config=settings)
                admin.create_topics([request], request_timeout=10)[topic].result()
            return self._partitions(admin, topic) == partitions

        self._insist(create, f"the topic {topic}")

    def _insist(self, ask: Callable[[AdminClient], int], what: str) -> int:
        """Asks until the answer is true, with a new client each time: an old one may keep asking a dead broker."""

        def attempt() -> int:
            admin = AdminClient(self.deployment.kafka.config)
            with suppress(KafkaException):
                return ask(admin)
            return 0

        return until(attempt, what, 2 * PATIENCE)

    @staticmethod
    def _partitions(admin: AdminClient, topic: str) -> int:
        found = admin.list_topics(timeout=10).topics.get(topic)
        return len(found.partitions) if found else 0

    def _offsets(self, admin: AdminClient, name: str) -> Counter[int]:
        group = f"{self.deployment.prefix}.{name}"
        answer = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)], request_timeout=10)[group]
        return Counter({each.partition: each.offset for each in answer.result().topic_partitions})

    def _await_replicas(self) -> None:
        def in_sync(admin: AdminClient) -> bool:
            topics = admin.list_topics(timeout=10).topics.values()
            partitions = [each for topic in topics for each in topic.partitions.values()]
            return bool(partitions) and all(len(each.isrs) == len(self.brokers) for each in partitions)

        self._insist(in_sync, "every replica to be in sync")

    def _remove(self) -> Daemon:
        return self.instances.pop(self.random.randrange(len(self.instances)))

    def _await_thaw(self, daemon: Daemon) -> None:
        if thaw := self.thaws.pop(daemon, None):
            thaw.join()

    def _stop(self, daemon: Daemon) -> None:
        self._await_thaw(daemon)
        until(lambda: daemon.get("/healthz")[0], "the instance to have started")
        daemon.stop()

    def await_progress(self, mark: int | None = None) -> None:
        """Waits until each monitor has a window that ends after `mark`, by default one of events still to be sent."""
        after = instant(mark or self.feeder.time)

        def has_published(monitor: str) -> bool:
            assert self.feeder.is_alive(), "the feeder failed"
            assert all(daemon.process.poll() is None for daemon in self.instances), "an instance exited"
            # An early event's window may be published long before its time.
            now = instant(self.feeder.time)
            return any(after < record["end"] <= now for record in self.deployment.published(monitor)[-300:])

        for monitor in ("orderly", "unruly"):
            until(partial(has_published, monitor), f"a window of {monitor} after {after}", 2 * PATIENCE)
        self.run_length = 0

    def time_takeovers(self) -> None:
        """With the product's own time-outs: from the loss of the estimating instance to the next new window."""
        del self.deployment.config["kafka"]["properties"]
        while self.instances:
            self._stop(self.instances.pop())
        self.instances.append(self.deployment.start())
        for name, end in (("clean stop", Daemon.stop), ("crash", Daemon.kill)):
            self.instances.append(self.deployment.start().ready())
            self.await_progress()
            owner = until(
                lambda: next((each for each in self.instances if each.metric("estimating", monitor="orderly")), None),
                "an estimating instance",
            )
            self.instances.remove(owner)
            began = time.monotonic()
            end(owner)
            self.await_progress()
            self.outcome.takeovers[name] = time.monotonic() - began

    def compare(self) -> None:
        """The stream goes on calmly for a while, so that the detectors read what is compared, however long they wait."""
        with self.feeder.lock:
            self.feeder.calm = True
            last = self.feeder.time // MINUTE * MINUTE
        self.await_progress(last + 2 * DETECTOR_WAIT)
        self.feeder.close()
        verdict = Verdict(self.deployment, self.feeder, last, self.without_reference)
        verdict.reach()
        self.outcome.compared = verdict.compared
        self.outcome.differences = verdict.differences


def run(folder: Path, plan: Sequence[str], seed: int, size: int, seconds: float = math.inf) -> Outcome:
    """Injects the faults of the plan in turn, in about so many seconds at most, on a new cluster of `size` brokers."""
    brokers = cluster(folder, size)
    with running(*brokers) as addresses:
        kafka = Kafka(addresses)
        until(lambda: len(kafka.admin.list_topics(timeout=PATIENCE).brokers) == size, "every broker")
        with closing(Deployment(kafka, folder)) as deployment:
            trial = Trial(deployment, brokers, seed)
            with closing(trial.feeder):
                trial.feeder.start()
                trial.await_progress()
                began = time.monotonic()
                for number, kind in enumerate(plan, 1):
                    print(f"{time.strftime('%T')} fault {number} of {len(plan)}: {kind}", file=sys.stderr)
                    trial.inject(kind, hurried=time.monotonic() - began > seconds * number / len(plan))
                trial.time_takeovers()
                trial.compare()
            return trial.outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=22, help="faults overlap more, to be over in this time")
    arguments = parser.parse_args()
    logging.getLogger("librdkafka").disabled = True

    chance = random.Random(arguments.seed)
    plan = [*WEIGHTS, "broker_away"][: arguments.faults]
    plan += chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=arguments.faults - len(plan))
    chance.shuffle(plan)
    folder = Path(tempfile.mkdtemp(prefix="priorwatch-faults-"))
    print(f"logs are in {folder}, and stay there if anything differs", file=sys.stderr)
    with redirect_stdout(io.StringIO()):
        outcome = run(folder, plan, arguments.seed, 3, 60 * arguments.minutes)

    print(f"{outcome.faults.total()} faults:", ", ".join(f"{n} {kind}" for kind, n in outcome.faults.most_common()))
    print(f"recovery was waited for after {outcome.recoveries} of them")
    print("compared:", ", ".join(f"{count} {what}" for what, count in outcome.compared.items()))
    print("takeover:", ", ".join(f"{seconds:.1f} s after a {what}" for what, seconds in outcome.takeovers.items()))
    print(f"{len(outcome.differences)} differences", *outcome.differences[:50], sep="\n")
    if not outcome.differences:
        shutil.rmtree(folder)
    return 1 if outcome.differences else 0


if __name__ == "__main__":
    sys.exit(main())
