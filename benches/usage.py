"""What a process has used, as Linux's /proc tells it."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    cpu: float
    """User and system seconds."""
    wall: float
    peak: float
    """Resident megabytes."""

    def cells(self, events: int) -> list[str]:
        """Under `HEADINGS`."""
        return [f"{events:,}", f"{events / self.cpu:,.0f}", f"{self.wall:.1f} s", f"{self.peak:,.0f} MB"]


HEADINGS = ["Events", "Events per CPU-second", "Wall time", "Peak memory"]


class Meter:
    """Of a child process, from now on. Memory is not taken from `getrusage`, which counts the parent's too."""

    def __init__(self, pid: int) -> None:
        self._folder = Path("/proc", str(pid))
        self._began, self._spent, self._peak = time.monotonic(), 0.0, 0.0

    def restart(self) -> None:
        self._began, self._spent = time.monotonic(), _cpu(self._folder)

    def read(self) -> Usage:
        """A process that has exited keeps its CPU time until it is waited for, and its peak as last read."""
        self._peak = max(self._peak, self._megabytes("VmHWM"))
        return Usage(_cpu(self._folder) - self._spent, time.monotonic() - self._began, self._peak)

    def resident(self) -> float:
        return self._megabytes("VmRSS")

    def threads(self, *names: str) -> float:
        """The CPU seconds of the living threads whose names begin so."""
        seconds = 0.0
        for task in (self._folder / "task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                seconds += _cpu(task) if (task / "comm").read_text().startswith(names) else 0
        return seconds

    def _megabytes(self, field: str) -> float:
        found = re.search(rf"{field}:\s+(\d+) kB", (self._folder / "status").read_text())
        return int(found[1]) * 1024 / 1e6 if found else 0.0


def _cpu(folder: Path) -> float:
    user, system = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))
