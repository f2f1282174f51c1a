"""Apache Kafka processes, run by scripts/kafka.sh."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from places import ROOT
from ports import free_port

# A test need not wait for the production time-outs.
QUICK = {
    "group.min.session.timeout.ms": "1000",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
}


class Broker:
    """One KRaft node. `properties` may be changed between a stop and a start."""

    def __init__(self, folder: Path, properties: Mapping[str, str] = QUICK) -> None:
        self.folder = folder
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.properties = dict(properties)

    def start(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        lines = (f"{name}={value}\n" for name, value in self.properties.items())
        (self.folder / "extra.properties").write_text("".join(lines))
        self._script("start", str(self.port))

    def stop(self) -> None:
        self._script("stop")

    def kill(self) -> None:
        self._script("kill")

    def pause(self) -> None:
        os.kill(int((self.folder / "pid").read_text()), signal.SIGSTOP)

    def resume(self) -> None:
        os.kill(int((self.folder / "pid").read_text()), signal.SIGCONT)

    def _script(self, command: str, *more: str) -> None:
        subprocess.run([ROOT / "scripts" / "kafka.sh", command, self.folder, *more], check=True)


def cluster(folder: Path, size: int) -> list[Broker]:
    """Nodes that are all brokers and controllers. They are not started yet."""
    nodes = [Broker(folder / f"node{number}") for number in range(1, size + 1)]
    voters = ",".join(f"{number}@127.0.0.1:{node.port + 1}" for number, node in enumerate(nodes, 1))
    for number, node in enumerate(nodes, 1):
        node.properties |= {
            "node.id": str(number),
            "controller.quorum.voters": voters,
            "offsets.topic.replication.factor": str(size),
            "transaction.state.log.replication.factor": str(size),
            "transaction.state.log.min.isr": str(size // 2 + 1),
            "broker.heartbeat.interval.ms": "500",
            "broker.session.timeout.ms": "4000",
        }
    return nodes


def start(nodes: Sequence[Broker]) -> None:
    """Starts the nodes together, since none is up without a quorum."""
    with ThreadPoolExecutor(len(nodes)) as pool:
        list(pool.map(Broker.start, nodes))


@contextmanager
def running(*nodes: Broker) -> Iterator[str]:
    """Runs the nodes, and gives their addresses."""
    try:
        start(nodes)
        yield ",".join(node.address for node in nodes)
    finally:
        for node in nodes:
            node.kill()
