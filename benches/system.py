"""The system tests' broker, Kafka client and daemon, for the benchmarks to import."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests" / "system"))

from broker import Broker, running
from client import Kafka
from daemon import Daemon
from waiting import until

__all__ = ["Broker", "Daemon", "Kafka", "running", "until"]
