"""The binary under test: one-off commands, and a running daemon seen through its HTTP port and its log."""

import http.client
import json
import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from places import BINARY
from ports import free_port
from waiting import PATIENCE, until

_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def priorwatch(
    *arguments: str | Path,
    status: int | None = 0,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    patience: float = PATIENCE,
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end and checks its exit status, unless that is None."""
    done = subprocess.run(
        [BINARY, *arguments],
        input=stdin,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=patience,
        check=False,
    )
    assert status in (None, done.returncode), f"exit status {done.returncode}\n{done.stdout[-3000:]}\n{done.stderr}"
    return done


def replay(*arguments: str | Path, patience: float = PATIENCE) -> list[dict[str, Any]]:
    done = priorwatch("replay", *arguments, "--format", "jsonl", patience=patience)
    return [json.loads(line) for line in done.stdout.splitlines()]


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


class Daemon:
    """One `priorwatch run`, on an HTTP port of its own."""

    def __init__(self, config: Path, log: Path, env: Mapping[str, str] | None = None) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self._log = log
        environment = {**os.environ, "PRIORWATCH__HTTP__LISTEN": self.address, **(env or {})}
        with log.open("wb") as sink:
            self.process = subprocess.Popen(
                [BINARY, "run", "--config", config], env=environment, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
            )

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def get(self, path: str) -> tuple[int, str]:
        """The status and the body. The status is 0 while nothing listens."""
        try:
            with _HTTP.open(self.url + path, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except (OSError, http.client.HTTPException):
            assert self.process.poll() is None, f"the daemon exited with {self.process.returncode}"
            return 0, ""

    def ready(self) -> "Daemon":
        until(lambda: self.get("/readyz")[0] == 200, "the daemon to be ready")
        return self

    def samples(self, name: str, /, **labels: str) -> list[Sample]:
        """The series of `priorwatch_<name>` that have these labels. Write `class` as `class_`."""
        wanted = {label.rstrip("_"): value for label, value in labels.items()}
        lines = re.findall(rf"^(priorwatch_{name})(?:{{(.*)}})? (\S+)$", self.get("/metrics")[1], re.MULTILINE)
        found = (
            Sample(metric, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', pairs)), float(value))
            for metric, pairs, value in lines
        )
        return [sample for sample in found if wanted.items() <= sample.labels.items()]

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of those series."""
        return sum(sample.value for sample in self.samples(name, **labels))

    def await_metric(self, name: str, value: float, /, **labels: str) -> None:
        until(
            lambda: self.metric(name, **labels) == value,
            lambda: f"{name} {labels} to be {value}, not {self.samples(name, **labels)}",
        )

    def peak_memory(self) -> int:
        """In bytes."""
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{self.process.pid}/status").read_text())
        assert peak
        return int(peak[1]) * 1024

    def exit_status(self) -> int:
        return self.process.wait(PATIENCE)

    def stop(self) -> None:
        self.process.terminate()
        assert self.exit_status() == 0

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)
