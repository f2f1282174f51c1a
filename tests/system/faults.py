"""Feeds a known stream, injects seeded faults, and compares what a `read_committed` consumer sees with `replay`.

    python tests/system/faults.py --faults 200 --seed 1

The seed fixes the stream and the order of the faults. Where each one lands depends on the machine.
"""

import argparse
import io
import json
import logging
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException
from confluent_kafka.admin import AdminClient

from broker import Broker, cluster, running, start
from client import Json, Kafka
from daemon import Daemon
from deployment import Deployment
from feeder import Feeder
from streams import MINUTE, instant
from waiting import PATIENCE, until
from windows import SETTLED, Windows, counts, differences, repeated, unequal

SESSION = 3.0
HASTY = {
    "session.timeout.ms": f"{SESSION * 1000:.0f}",
    "heartbeat.interval.ms": "300",
    "transaction.timeout.ms": "5000",
}

# Two monitors read one topic. No partition of `ordered` is ever idle, so no event is late, and its trend and
# shifts must equal replay's too. `idling` closes windows whenever a fault starves it, and must revise them.
COMMON: Json = {"windows": ["1m", "5m/1m"], "segments": ["region"], "baseline": "reference"}
MONITORS: dict[str, Json] = {"ordered": {"idle_after": "1d"}, "idling": {"idle_after": "1s", "revise_for": "1d"}}

WEIGHTS = {"crash": 40, "pause": 12, "restart": 12, "scale": 28, "broker_restart": 3, "leader_lost": 3, "partition": 2}


@dataclass
class Outcome:
    faults: Counter[str] = field(default_factory=Counter)
    compared: Counter[str] = field(default_factory=Counter)
    takeovers: dict[str, float] = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)


class Trial:
    def __init__(self, deployment: Deployment, brokers: Sequence[Broker], seed: int) -> None:
        self.deployment, self.brokers, self.kafka = deployment, brokers, deployment.kafka
        self.random = random.Random(seed)
        self.outcome = Outcome()
        self.topic = deployment.topic("scores")
        self.kafka.create(self.topic, 4)
        for name, settings in MONITORS.items():
            deployment.monitor(name, topic=self.topic, **COMMON, **settings)
        deployment.config["kafka"]["properties"] = HASTY
        self.feeder = Feeder(self.kafka, self.topic, 4, seed)
        self.instances = [deployment.start()]
        self.growing = True

    def inject(self, kind: str) -> None:
        """Two faults in five strike while the last is still being recovered from."""
        time.sleep(self.random.random())
        getattr(self, kind)()
        self.outcome.faults[kind] += 1
        if self.random.random() < 0.6 or kind.startswith("broker"):
            self.await_progress()

    def crash(self) -> None:
        self._remove().kill()
        self.instances.append(self.deployment.start())

    def restart(self) -> None:
        self._stop(self._remove())
        self.instances.append(self.deployment.start())

    def pause(self) -> None:
        """Long enough to lose the session, and at times the transaction too."""
        victim = self.random.choice(self.instances)
        victim.pause()
        time.sleep(SESSION + self.random.uniform(0.5, 3.5))
        victim.resume()

    def scale(self) -> None:
        """One step on the way from one instance to three and back."""
        if self.growing:
            self.instances.append(self.deployment.start())
        else:
            self._stop(self._remove())
        self.growing = {1: True, 3: False}.get(len(self.instances), self.growing)

    def broker_restart(self) -> None:
        broker = self.random.choice(self.brokers)
        broker.stop()
        broker.start()
        self._await_replicas()

    def broker_away(self) -> None:
        """The whole cluster, for two minutes."""
        for broker in self.brokers:
            broker.kill()
        time.sleep(120)
        start(self.brokers)
        self._await_replicas()

    def leader_lost(self) -> None:
        name = self.random.choice(["trend", "ordered.panes", "ordered.state", "ordered.control"])
        self.await_progress()
        broker = self.brokers[self.kafka.topics()[f"{self.deployment.prefix}.{name}"].partitions[0].leader - 1]
        broker.kill()
        self.await_progress()
        broker.start()
        self._await_replicas()

    def partition(self) -> None:
        """It is written to once it has an owner. Before that its events would be late, and the shifts might differ."""
        count, group = self.feeder.partitions + 1, f"{self.deployment.prefix}.ordered.ingest"
        self.kafka.grow(self.topic, count)

        def owned() -> bool:
            # A client that has outlived a broker may keep asking the group's old coordinator.
            admin = AdminClient(self.kafka.config)
            answer = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group]
            with suppress(KafkaException):
                return len(answer.result().topic_partitions) == count
            return False

        until(owned, "the new partition to have an owner")
        self.feeder.partitions = count

    def _remove(self) -> Daemon:
        return self.instances.pop(self.random.randrange(len(self.instances)))

    @staticmethod
    def _stop(daemon: Daemon) -> None:
        until(lambda: daemon.get("/healthz")[0], "the instance to have started")
        daemon.stop()

    def _await_replicas(self) -> None:
        def in_sync() -> bool:
            with suppress(KafkaException):
                partitions = [each for topic in self.kafka.topics().values() for each in topic.partitions.values()]
                return bool(partitions) and all(len(each.isrs) == len(self.brokers) for each in partitions)
            return False

        until(in_sync, "every replica to be in sync")

    def await_progress(self) -> None:
        """Waits for a window with events that are produced after this call."""
        mark = instant(self.feeder.time)

        def published() -> bool:
            assert self.feeder.is_alive(), "the feeder failed"
            assert all(daemon.process.poll() is None for daemon in self.instances), "an instance exited"
            return any(record["end"] > mark for record in self.deployment.published("ordered")[-6:])

        until(published, f"a window that ends after {mark}", 2 * PATIENCE)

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
                lambda: next((each for each in self.instances if each.metric("estimating", monitor="ordered")), None),
                "an estimating instance",
            )
            self.instances.remove(owner)
            began = time.monotonic()
            end(owner)
            self.await_progress()
            self.outcome.takeovers[name] = time.monotonic() - began

    def compare(self) -> None:
        """Compares all that ended by the last whole minute. Two more are fed, to close it."""
        self.feeder.close()
        last = self.feeder.time // MINUTE * MINUTE
        while self.feeder.time < last + 2 * MINUTE:
            self.feeder.tick()
        shifts = self.deployment.folder / "shifts.jsonl"
        expected = self.deployment.replay(self.feeder.events, "ordered", "--shifts", shifts)
        self._compare_windows("ordered", expected, instant(last), (*SETTLED, "trend"))
        self._compare_windows("idling", expected, instant(last), SETTLED)
        self._compare_shifts([json.loads(line) for line in shifts.read_text().splitlines()], instant(last))
        self._compare_rejected()
        self.outcome.compared["events"] = len(self.feeder.events)

    def _compare_windows(self, monitor: str, replayed: Windows, last: str, fields: Sequence[str]) -> None:
        def ended(windows: Windows) -> Windows:
            return {key: record for key, record in windows.items() if record["end"] <= last}

        expected = ended(replayed)
        with suppress(AssertionError):
            until(lambda: counts(ended(self.deployment.windows(monitor))) == counts(expected), "the last windows")
        lines = differences(ended(self.deployment.windows(monitor)), expected, fields)
        lines += [f"{identity} came twice" for identity in repeated(self.deployment.published(monitor))]
        self.outcome.differences += [f"{monitor}: {line}" for line in lines]
        self.outcome.compared["windows"] += len(expected)
        self.outcome.compared["revisions"] += sum(r["revision"] > 0 for r in self.deployment.published(monitor))

    def _compare_shifts(self, replayed: list[Json], last: str) -> None:
        def turns(records: list[Json]) -> list[tuple[str, Json]]:
            return [(f"{r['id']} {r['state']}", r) for r in records if (r.get("ended") or r["detected"]) <= last]

        expected = dict(turns(replayed))
        with suppress(AssertionError):
            until(lambda: len(turns(self.deployment.shifts("ordered"))) >= len(expected), "the last shifts")
        found = dict(turns(self.deployment.shifts("ordered")))
        for name in sorted(found.keys() | expected.keys()):
            self.outcome.differences += unequal(f"shift {name}", found.get(name), expected.get(name), 1e-6)
        for monitor in MONITORS:
            times = Counter(name for name, _ in turns(self.deployment.shifts(monitor)))
            self.outcome.differences += [f"shift {name} came twice" for name in times if times[name] > 1]
        self.outcome.compared["shift records"] = len(expected)

    def _compare_rejected(self) -> None:
        expected = Counter((name.encode(), b"%d" % number) for name in MONITORS for number in range(self.feeder.bad))
        with suppress(AssertionError):
            until(lambda: len(self.deployment.rejected()) >= expected.total(), "the last rejected records")
        found = Counter((record.headers["monitor"], record.key or b"") for record in self.deployment.rejected())
        wrong = (found - expected) + (expected - found)
        self.outcome.differences += [f"the bad record {name} was copied {found[name]} times" for name in wrong]
        self.outcome.compared["rejected records"] = expected.total()


def run(folder: Path, plan: Sequence[str], seed: int, size: int) -> Outcome:
    """Injects the faults of the plan in turn, on a new cluster of `size` brokers."""
    brokers = cluster(folder, size)
    with running(*brokers) as addresses:
        kafka = Kafka(addresses)
        until(lambda: len(kafka.admin.list_topics(timeout=PATIENCE).brokers) == size, "every broker")
        with closing(Deployment(kafka, folder)) as deployment:
            trial = Trial(deployment, brokers, seed)
            with closing(trial.feeder):
                trial.feeder.start()
                trial.await_progress()
                for number, kind in enumerate(plan, 1):
                    print(f"{time.strftime('%T')} fault {number} of {len(plan)}: {kind}", file=sys.stderr)
                    trial.inject(kind)
                trial.time_takeovers()
                trial.compare()
            return trial.outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    logging.getLogger("librdkafka").disabled = True

    chance = random.Random(arguments.seed)
    plan = [*WEIGHTS, "broker_away"][: arguments.faults]
    plan += chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=arguments.faults - len(plan))
    chance.shuffle(plan)
    folder = Path(tempfile.mkdtemp(prefix="priorwatch-faults-"))
    print(f"logs are in {folder}, and stay there if anything differs", file=sys.stderr)
    with redirect_stdout(io.StringIO()):
        outcome = run(folder, plan, arguments.seed, 3)

    print(f"{outcome.faults.total()} faults:", ", ".join(f"{n} {kind}" for kind, n in outcome.faults.most_common()))
    print("compared:", ", ".join(f"{count} {what}" for what, count in outcome.compared.items()))
    print("takeover:", ", ".join(f"{seconds:.1f} s after a {what}" for what, seconds in outcome.takeovers.items()))
    print(f"{len(outcome.differences)} differences", *outcome.differences[:50], sep="\n")
    if not outcome.differences:
        shutil.rmtree(folder)
    return 1 if outcome.differences else 0


if __name__ == "__main__":
    sys.exit(main())
