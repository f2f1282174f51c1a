"""`priorwatch run` on a topic, with a prefix of its own, and the windows that it publishes."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson
import tomli_w

from pools import Record, millis
from system import Daemon, Kafka
from topics import delete, unique
from traffic import END, Traffic
from usage import Meter, Usage

PATIENCE = 1_800
QUIET = 2.0


@dataclass(frozen=True)
class Drained:
    usages: list[Usage]
    """Of each instance, when the last window came."""
    windows: list[Record]
    """Of the whole stream, in their last revision."""
    published: int
    """Every record, with those of segments."""


class Installation:
    def __init__(self, kafka: Kafka, folder: Path, monitors: Record) -> None:
        self.prefix, self.monitors = unique(), monitors
        self.daemons: list[Daemon] = []
        self.meters: list[Meter] = []
        self.trend, self._seen = kafka.tail(f"{self.prefix}.trend"), 0
        self._config = folder / "priorwatch.toml"
        config = {"kafka": {"brokers": kafka.brokers, "prefix": self.prefix}, "monitors": monitors}
        self._config.write_text(tomli_w.dumps(config))

    def start(self) -> tuple[Daemon, Meter]:
        daemon = Daemon(self._config, self._config.with_name(f"{unique()}.log"))
        self.daemons.append(daemon)
        self.meters.append(Meter(daemon.process.pid))
        return daemon, self.meters[-1]

    def news(self) -> list[Record]:
        """The window records that were committed since the last call. It waits 20 ms for more."""
        if any(daemon.process.poll() for daemon in self.daemons):
            raise RuntimeError("the daemon has exited")
        fresh = self.trend.read()[self._seen :]
        self._seen += len(fresh)
        return [orjson.loads(record.value) for record in fresh]

    def drain(self) -> Drained:
        """Waits for the windows of a backlog. It reads them from Kafka, since a scrape would cost the daemon CPU."""
        windows: dict[tuple[str, str, int], Record] = {}
        usages: list[Usage] = []
        published, began = 0, time.monotonic()
        heard = began
        last = [(name, window, END) for name, monitor in self.monitors.items() for window in monitor["windows"]]
        while not all(key in windows for key in last) or time.monotonic() < heard + QUIET:
            if time.monotonic() > began + PATIENCE:
                raise TimeoutError(f"the last window did not come in {PATIENCE} s")
            if records := [record for record in self.news() if millis(record["end"]) <= END]:
                usages, heard = [meter.read() for meter in self.meters], time.monotonic()
                windows |= {(r["monitor"], r["window"], millis(r["end"])): r for r in records if not r["segment"]}
                published += len(records)
            time.sleep(0.02)
        return Drained(usages, list(windows.values()), published)

    def require_counted(self, traffic: Traffic) -> None:
        counted = sum(daemon.metric("events_total") for daemon in self.daemons)
        if counted != (sent := traffic.total * len(self.monitors)):
            raise RuntimeError(f"the daemon counted {counted:,.0f} of {sent:,} events")


@contextmanager
def installed(
    kafka: Kafka, topic: str, traffic: Traffic, settings: Record, monitors: int = 1
) -> Iterator[Installation]:
    """Monitors `m0`, `m1`, ... of 1-minute windows, unless the settings differ. A failure carries the daemons' logs."""
    with tempfile.TemporaryDirectory() as name:
        monitor = {"topic": topic, "windows": ["1m"]} | traffic.settings(Path(name)) | settings
        installation = Installation(kafka, Path(name), {f"m{number}": monitor for number in range(monitors)})
        try:
            yield installation
        except Exception as error:
            for daemon in installation.daemons:
                error.add_note(daemon.log()[-3_000:])
            raise
        finally:
            for daemon in installation.daemons:
                daemon.kill()
            installation.trend.close()
            delete(kafka, installation.prefix)
