"""Window records: the answer for each key, and how two sets of answers differ."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from client import Json

Key = tuple[str, str, str]
Windows = dict[Key, Json]

# What equals replay's when nothing is late.
SETTLED = ("end", "events", "prevalence", "lower", "upper", "estimates", "flags", "mean")


def key(record: Json) -> Key:
    """The window, the segment as in the metrics, and the start."""
    segment = ",".join(f"{column}={value}" for column, value in record["segment"].items())
    return record["window"], segment or "all", record["start"]


def latest(records: Iterable[Json]) -> Windows:
    return {key(record): record for record in sorted(records, key=lambda r: (r["generation"], r["revision"]))}


def repeated(records: Iterable[Json]) -> list[tuple[str, Key, int, int]]:
    """The keys that were published twice with one generation and revision."""
    counts = Counter((record["monitor"], key(record), record["generation"], record["revision"]) for record in records)
    return [identity for identity, count in counts.items() if count > 1]


def shrunk(records: Iterable[Json]) -> list[tuple[Key, int]]:
    """The keys and revisions, of one monitor and generation, that have fewer events than the record before."""
    events: dict[Key, int] = {}
    found = []
    for record in records:
        if record["events"] < events.get(key(record), 0):
            found.append((key(record), record["revision"]))
        events[key(record)] = record["events"]
    return found


def counts(windows: Windows) -> dict[Key, int]:
    return {name: record["events"] for name, record in windows.items()}


def differences(
    found: Windows, expected: Windows, fields: Sequence[str] = SETTLED, tolerance: float = 1e-6
) -> list[str]:
    lines = [f"{name} is missing" for name in expected.keys() - found.keys()]
    lines += [f"{name} is not expected" for name in found.keys() - expected.keys()]
    for name in found.keys() & expected.keys():
        for field in fields:
            lines += unequal(f"{name} {field}", _field(found[name], field), _field(expected[name], field), tolerance)
    return sorted(lines)


def _field(record: Json, field: str) -> Any:
    # A file ends inside a window, and a topic never does.
    return [flag for flag in record[field] if flag != "partial"] if field == "flags" else record.get(field)


def unequal(place: str, found: Any, expected: Any, tolerance: float) -> Iterator[str]:
    """Where two JSON values differ."""
    if isinstance(found, dict) and isinstance(expected, dict) and found.keys() == expected.keys():
        for name in found:
            yield from unequal(f"{place}.{name}", found[name], expected[name], tolerance)
    elif found != expected and not (
        isinstance(found, float) and isinstance(expected, float) and abs(found - expected) <= tolerance
    ):
        yield f"{place} is {found}, not {expected}"


def assert_same(found: Windows, expected: Windows, fields: Sequence[str] = SETTLED, tolerance: float = 1e-6) -> None:
    assert expected
    lines = differences(found, expected, fields, tolerance)
    assert not lines, f"{len(lines)} differences:\n" + "\n".join(lines[:20])
