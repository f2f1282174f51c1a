"""How each peer of the daemon is built and run. A peer prints a JSON line for each window."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from glob import glob
from pathlib import Path

from installation import PATIENCE
from pools import ROOT, Record
from system import Kafka
from topics import scratch
from traffic import END, Traffic
from usage import Meter, Usage

PEERS = ROOT / "benches" / "peers"


@dataclass(frozen=True)
class Job:
    brokers: str
    topic: str
    traffic: Traffic
    output: str
    """A topic for the results, and the name of the group."""
    folder: Path

    @property
    def prior(self) -> str:
        return ",".join(map(str, self.traffic.prior()))

    def counted(self) -> list[str]:
        """The arguments of a peer that stops by itself."""
        return [self.brokers, self.topic, str(self.traffic.total)]

    def endless(self) -> list[str]:
        return [self.brokers, self.topic, self.output, str(self.traffic.partitions), self.prior]


@dataclass(frozen=True)
class Peer:
    title: str
    command: Callable[[Job], list[str]]
    target: float | None = None
    """The least ratio of the daemon's speed to this peer's."""
    slow: bool = False
    answers: bool = True


@cache
def _bare() -> str:
    if path := os.environ.get("PRIORWATCH_BARE"):
        return str(Path(path).resolve())
    build = ["cargo", "bench", "--features=bench", "--bench", "bare", "--no-run", "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(build, cwd=ROOT).splitlines())
    return str(next(each["executable"] for each in messages if each.get("target", {}).get("name") == "bare"))


def _streams(job: Job) -> list[str]:
    jars = subprocess.check_output([ROOT / "scripts" / "kafka.sh", "classpath"], text=True).strip()
    used = (jar for name in ("kafka-clients", "kafka-streams", "jackson-core") for jar in glob(f"{jars}{name}-[0-9]*"))
    build = ["javac", "-Xlint:all", "-Werror", "-cp", ":".join(used), "-d", str(job.folder)]
    subprocess.run([*build, PEERS / "Streams.java"], check=True)
    return ["java", "-Xmx1g", "-XX:+UseParallelGC", "-cp", f"{jars}:{job.folder}", "Streams", *job.endless()]


CONTENDERS = {
    "bare-parse": Peer("Rust, batch consume and parse", lambda job: [_bare(), *job.counted(), "parse"], answers=False),
    "bare-sld": Peer(
        "Rust, batch consume, parse and SLD", lambda job: [_bare(), *job.counted(), "sld", job.prior], 0.8
    ),
    "python": Peer(
        "confluent-kafka, orjson and NumPy",
        lambda job: [sys.executable, str(PEERS / "loop.py"), *job.counted(), job.prior],
        2,
    ),
    "streams": Peer("Kafka Streams, exactly once", _streams, 5),
    "quix": Peer(
        "Quix Streams, at least once",
        lambda job: [sys.executable, str(PEERS / "quix.py"), *job.endless()],
        50,
        slow=True,
    ),
}


def run(peer: Peer, kafka: Kafka, topic: str, traffic: Traffic) -> tuple[Usage, list[Record]]:
    """What a peer used until it exited or printed the last whole window, and the whole windows."""
    with tempfile.TemporaryDirectory() as name, scratch(kafka, 1) as output:
        command = peer.command(Job(kafka.brokers, topic, traffic, output, Path(name)))
        # BLAS threads that spin would count against the Python peers.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        printed, log = Path(name, "printed"), Path(name, "log")
        with printed.open("wb") as out, log.open("wb") as err:
            process = subprocess.Popen(command, cwd=name, env=environment, stdout=out, stderr=err)
        try:
            meter = Meter(process.pid)
            while (usage := meter.read()).wall < PATIENCE:
                exited = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                lines = printed.read_text().split("\n")[:-1] if peer.answers else []
                windows = [window for window in map(json.loads, lines) if window["start"] < END]
                counted = sum(window["events"] for window in windows)

                if counted >= traffic.events or (exited and exited.si_status == 0):
                    return meter.read(), windows
                if exited:
                    break
                time.sleep(0.05)
            raise RuntimeError(f"{peer.title} did not finish, after {usage.wall:.0f} s\n{log.read_text()[-3_000:]}")
        finally:
            process.kill()
            process.wait()
