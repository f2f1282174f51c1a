"""One installation of priorwatch: a prefix of its own, a configuration, input topics, daemons and output."""

import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from client import Json, Kafka, Record, Tail
from daemon import Daemon, replay
from streams import reference, write_lines
from waiting import PATIENCE, until
from windows import SETTLED, Windows, assert_same, counts, differences, latest, repeated

USUAL: Json = {"reference": reference(), "windows": ["1m"], "lateness": "1s", "idle_after": "2s"}


class Deployment:
    """`config` is the TOML file as a dictionary. It is written whenever a command needs it."""

    def __init__(self, kafka: Kafka, folder: Path) -> None:
        self.kafka, self.folder = kafka, folder
        self.prefix = f"pw{uuid.uuid4().hex[:8]}"
        self.config: Json = {"kafka": {"brokers": kafka.brokers, "prefix": self.prefix}, "monitors": {}}
        self.daemons: list[Daemon] = []
        self._tails: dict[str, Tail] = {}
        self._parsed: dict[str, dict[str, list[Json]]] = {}

    def topic(self, name: str) -> str:
        """The name of an input topic. It is outside the prefix, as a user's would be."""
        return f"input-{self.prefix}-{name}"

    def monitor(self, name: str = "m", partitions: int = 1, **settings: Any) -> str:
        """Adds a monitor and returns its topic, which is made unless it is given. None removes a usual setting."""
        if "topic" not in settings:
            self.kafka.create(self.topic(name), partitions)
        self.config["monitors"][name] = {"topic": self.topic(name), **USUAL, **settings}
        return str(self.config["monitors"][name]["topic"])

    def send(self, records: Iterable[Any], monitor: str = "m") -> None:
        self.kafka.send(self.config["monitors"][monitor]["topic"], records)

    def write(self) -> Path:
        path, draft = self.folder / "priorwatch.toml", self.folder / "draft.toml"
        draft.write_text(tomli_w.dumps(_plain(self.config)))
        return draft.replace(path)

    def start(self, env: Mapping[str, str] | None = None) -> Daemon:
        """Starts one more instance, and does not wait for it."""
        self.daemons.append(Daemon(self.write(), self.folder / f"daemon{len(self.daemons)}.log", env))
        return self.daemons[-1]

    def replay(self, events: Iterable[Any], monitor: str = "m", *more: str | Path) -> Windows:
        path = write_lines(self.folder / "events.jsonl", events)
        return latest(replay(path, "--config", self.write(), "--monitor", monitor, *more))

    def tail(self, name: str) -> Tail:
        """Of the topic `<prefix>.<name>`."""
        if name not in self._tails:
            self._tails[name] = self.kafka.tail(f"{self.prefix}.{name}")
        return self._tails[name]

    def published(self, monitor: str = "m") -> list[Json]:
        """Every revision of every window so far, in order."""
        return self._json("trend", monitor)

    def shifts(self, monitor: str = "m") -> list[Json]:
        return self._json("shifts", monitor)

    def rejected(self) -> list[Record]:
        return self.tail("rejected").read()

    def _json(self, name: str, monitor: str) -> list[Json]:
        by_monitor = self._parsed.setdefault(name, {})
        known = sum(map(len, by_monitor.values()))
        for record in self.tail(name).read()[known:]:
            parsed = json.loads(record.value)
            by_monitor.setdefault(parsed["monitor"], []).append(parsed)
        return list(by_monitor.get(monitor, []))

    def windows(self, monitor: str = "m") -> Windows:
        alive = [daemon for daemon in self.daemons if daemon.process.poll() is None]
        assert alive or not self.daemons, "no daemon is running"
        return latest(self.published(monitor))

    def await_events(self, count: int, monitor: str = "m", window: str = "1m") -> Windows:
        """Waits until the tumbling windows of the whole stream hold this many events."""

        def total() -> int:
            return sum(n for name, n in counts(self.windows(monitor)).items() if name[:2] == (window, "all"))

        until(lambda: total() >= count, lambda: f"{count} events in the windows of {monitor}, not {total()}")
        assert total() == count
        return self.windows(monitor)

    def await_windows(
        self, expected: Windows, monitor: str = "m", fields: Sequence[str] = SETTLED, patience: float = PATIENCE
    ) -> Windows:
        """Waits until every expected window is full, then checks that all are equal and none came twice."""

        def full() -> bool:
            found = counts(self.windows(monitor))
            return all(found.get(name, 0) >= count for name, count in counts(expected).items())

        def lacking() -> str:
            lines = differences(self.windows(monitor), expected, ["events"])
            return f"the windows of {monitor}: {len(lines)} differences, such as {lines[:5]}"

        until(full, lacking, patience)
        assert_same(self.windows(monitor), expected, fields)
        assert not repeated(self.published(monitor))
        return self.windows(monitor)

    def close(self) -> None:
        """Ends the daemons, and prints the ends of their logs for pytest to show with a failure."""
        for number, daemon in enumerate(self.daemons):
            daemon.kill()
            print(f"--- daemon {number}\n{daemon.log()[-6000:]}")
        for tail in self._tails.values():
            tail.close()
        assert not any("panicked" in daemon.log() for daemon in self.daemons)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items() if item is not None}
    return str(value) if isinstance(value, Path) else value
