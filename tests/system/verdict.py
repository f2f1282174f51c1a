"""What the fault run requires of a `read_committed` consumer's view, once the faults are over."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from client import Json
from daemon import replay
from deployment import Deployment
from feeder import PERIOD, SHIFT_BEGINS, Feeder
from streams import EPOCH, MINUTE, instant
from waiting import PATIENCE, until
from windows import SETTLED, Windows, differences, latest, repeated, shrunk, unequal

# These follow from the accepted events alone. `auto` also reads what had been learned when its window closed.
TEXTBOOK = ("cc", "pcc", "acc", "pacc", "sld")
# A shift may be found this long after its six minutes.
DETECTION = 2 * MINUTE


class Verdict:
    """Compares all that ended by the instant `last`."""

    def __init__(self, deployment: Deployment, feeder: Feeder, last: int, without_reference: Sequence[range]) -> None:
        self._deployment = deployment
        self._feeder = feeder
        self._last = last
        # The stretches of event time in which the detectors of `unruly` had no reference to read the scores by.
        self._without_reference = without_reference
        self.compared: Counter[str] = Counter()
        self.differences: list[str] = []

    def reach(self) -> None:
        feeder = self._feeder
        shifts = self._deployment.folder / "shifts.jsonl"
        orderly = self._replay("orderly", feeder.orderly.archive, "--shifts", shifts)
        self._compare_windows("orderly", orderly, (*SETTLED, "trend"))
        self._compare_shifts([json.loads(line) for line in shifts.read_text().splitlines()])

        unruly = self._replay("unruly", feeder.unruly.archive, "--audit", feeder.audits.archive)
        self._compare_windows("unruly", unruly, ("end", "events", "audited", "reference", *TEXTBOOK))
        for monitor in ("orderly", "unruly"):
            self._find_planted_shifts(monitor)
        self._compare_rejected()
        self.compared["events"] = feeder.orderly.archived + feeder.unruly.archived
        self.compared["late events"] = feeder.sent["late"]
        self.compared["early events"] = feeder.sent["early"]
        self.compared["audit labels"] = feeder.audits.archived

    def _replay(self, monitor: str, events: Path, *more: str | Path) -> Windows:
        config = self._deployment.write()
        return self._ended(latest(replay(events, "--config", config, "--monitor", monitor, *more, patience=900)))

    def _ended(self, windows: Windows) -> Windows:
        """The windows of the stream's own time, with each method's estimate as a field."""
        first, last = instant(EPOCH), instant(self._last)
        return {key: record | record["estimates"] for key, record in windows.items() if first < record["end"] <= last}

    def _compare_windows(self, monitor: str, expected: Windows, fields: Sequence[str]) -> None:
        def found() -> list[str]:
            return differences(self._ended(self._deployment.windows(monitor)), expected, fields)

        with suppress(AssertionError):
            until(lambda: not found(), "the last revisions", PATIENCE / 2)
        published = self._deployment.published(monitor)
        lines = found()
        lines += [f"{identity} came twice" for identity in repeated(published)]
        lines += [f"{identity} has fewer events than the revision before" for identity in shrunk(published)]
        self.differences += [f"{monitor}: {line}" for line in lines]
        self.compared["windows"] += len(expected)
        self.compared["revisions"] += sum(record["revision"] > 0 for record in published)

    def _shifts(self, monitor: str) -> list[Json]:
        shifts = (json.loads(record.value) for record in self._deployment.tail("shifts").read_to_end())
        return [shift for shift in shifts if shift["monitor"] == monitor]

    def _turns(self, shifts: list[Json]) -> list[tuple[str, Json]]:
        last = instant(self._last)
        return [(f"{r['id']} {r['state']}", r) for r in shifts if (r.get("ended") or r["detected"]) <= last]

    def _compare_shifts(self, replayed: list[Json]) -> None:
        expected = dict(self._turns(replayed))
        found = dict(self._turns(self._shifts("orderly")))
        for name in sorted(found.keys() | expected.keys()):
            self.differences += unequal(f"shift {name}", found.get(name), expected.get(name), 1e-6)
        self.compared["shift records"] = len(expected)

    def _find_planted_shifts(self, monitor: str) -> None:
        shifts = self._shifts(monitor)
        times = Counter(name for name, _ in self._turns(shifts))
        self.differences += [f"shift {name} came twice" for name in times if times[name] > 1]

        final = {shift["id"]: shift for shift in shifts}.values()
        rises = [
            shift
            for shift in final
            if not shift["segment"]
            and (shift.get("class"), shift.get("direction")) in {("late", "up"), ("on_time", "down")}
        ]
        for end in range(EPOCH + PERIOD, self._last - DETECTION, PERIOD):
            begins = end - PERIOD + SHIFT_BEGINS
            start = instant(begins)
            if any(rise["detected"] <= instant(end + DETECTION) and rise.get("ended", "9") > start for rise in rises):
                self.compared["planted shifts"] += 1
            elif monitor == "unruly" and any(gap.start < end and begins < gap.stop for gap in self._without_reference):
                self.compared["planted shifts missed while a reference was away"] += 1
            else:
                self.differences.append(f"{monitor}: the shift of {start} did not fire")

    def _compare_rejected(self) -> None:
        """A stale event that is not rejected must be in a window before the stream, or be counted as lost."""
        sent = self._feeder.sent

        def keys(kind: str) -> Counter[str]:
            return Counter(f"{kind}-{number}" for number in range(1, sent[kind] + 1))

        def copied() -> Counter[str]:
            return Counter(
                (record.key or b"an event that was in time").decode() for record in self._deployment.rejected()
            )

        required = keys("garbage") + keys("future")
        with suppress(AssertionError):
            until(lambda: not required - copied(), "the last rejected records", PATIENCE / 2)
        found = copied()
        wrong = (required - found) + (found - required - keys("stale"))
        self.differences += [f"{name} was rejected {found[name]} times" for name in wrong]

        windows = self._deployment.windows("unruly").items()
        counted = sum(r["events"] for key, r in windows if key[:2] == ("1m", "all") and r["end"] <= instant(EPOCH))
        alive = [daemon for daemon in self._deployment.daemons if daemon.process.poll() is None]
        totals = until(lambda: [s for d in alive for s in d.samples("events_lost_total", monitor="unruly")], "a scrape")
        unrejected = (keys("stale") - found).total()
        if counted + totals[0].value != unrejected:
            self.differences.append(f"of {unrejected} stale events, {counted} counted and {totals[0].value} were lost")
        self.compared["rejected records"] = found.total()
