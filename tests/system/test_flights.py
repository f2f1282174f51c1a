"""Ten months of real scores on six partitions give the windows of `replay` and of a brute-force computation."""

import json
from functools import cache

import numpy as np
import pytest

import brute
from client import Record
from daemon import replay
from streams import DAY, instant, reference, rows
from windows import SETTLED, assert_same, latest

PARTITIONS = 6
SETTINGS = {"windows": ["1d"], "segments": ["origin", "carrier"], "calibration": "none"}


def column(name):
    values = rows("flights_stream", "stream").table[name]
    return values.cast("int64").to_numpy() if name == "ts" else np.array(values.to_pylist())


def records(partitions):
    fields = column("ts"), column("origin"), column("carrier"), rows("flights_stream", "stream").scores, partitions
    return [
        Record({"ts": ts, "origin": origin, "carrier": carrier, "scores": scores}, partition)
        for ts, origin, carrier, scores, partition in zip(*(field.tolist() for field in fields), strict=True)
    ]


def at_random(choices=PARTITIONS):
    return np.random.default_rng(1).integers(0, choices, len(column("ts")))


@cache
def replayed():
    flags = "--window", "1d", "--segment", "origin", "--segment", "carrier", "--calibration", "none"
    return latest(replay(rows("flights_stream", "stream").path, "--reference", reference(), *flags))


@cache
def brute_force():
    days, scores, truth = column("ts") // DAY, rows("flights_stream", "stream").scores, {}
    for name in (None, "origin", "carrier"):
        values, codes = np.unique(column(name) if name else np.zeros_like(days), return_inverse=True)
        cells, groups, sizes = np.unique(days * len(values) + codes, return_inverse=True, return_counts=True)
        shares = brute.estimates(rows("flights_stream", "reference"), scores, groups)
        for group, cell in enumerate(cells.tolist()):
            day, code = divmod(cell, len(values))
            key = "1d", f"{name}={values[code]}" if name else "all", instant(day * DAY)
            truth[key] = {"events": sizes[group], **{method: float(shares[method][group]) for method in shares}}
    return truth


def assert_brute_force(windows):
    late = {
        key: {"events": record["events"], **{method: shares["late"] for method, shares in record["estimates"].items()}}
        for key, record in windows.items()
    }
    assert_same(late, brute_force(), ["events", "cc", "pcc", "acc", "pacc"], 1e-6)
    assert_same(late, brute_force(), ["sld"], 2e-4)


def assert_right(deployment):
    windows = deployment.await_windows(replayed(), fields=(*SETTLED, "trend", "reference"))
    assert_brute_force(windows)
    assert not deployment.rejected()


def test_replay_agrees_with_brute_force():
    assert_brute_force(replayed())


@pytest.mark.parametrize("months_apart", [False, True], ids=["together", "months apart"])
def test_backlog(deployment, months_apart):
    # With `months_apart`, one more partition comes into use every 50 days.
    in_use = np.minimum(1 + (column("ts") - column("ts")[0]) // (50 * DAY), PARTITIONS)
    deployment.monitor(partitions=PARTITIONS, **SETTINGS)
    deployment.send(records(at_random(in_use if months_apart else PARTITIONS)))
    daemon = deployment.start()

    assert_right(deployment)
    daemon.await_metric("events_total", len(column("ts")))
    daemon.await_metric("consumer_lag_records", 0)


def test_restart_half_way(deployment):
    stream = records(at_random())
    half = len(stream) // 2
    deployment.monitor(partitions=PARTITIONS, **SETTINGS)
    deployment.send(stream[:half])
    first = deployment.start()
    first.await_metric("events_total", half)
    first.stop()

    deployment.send(stream[half:])
    second = deployment.start()
    assert_right(deployment)
    second.await_metric("events_total", len(stream) - half)


def test_a_shift_is_from_the_usual_share_of_its_hours(tmp_path):
    flags = "--window", "1h", "--season", "1d", "--timezone", "America/New_York", "--shifts", tmp_path / "shifts"
    replay(rows("flights_stream", "stream").path, "--reference", reference(), *flags)
    shifts = [json.loads(line) for line in (tmp_path / "shifts").read_text().splitlines()]
    times, late = column("ts").astype("datetime64[ms]"), column("label") == "late"
    hours = column("ts") % DAY // (DAY // 24)
    usual = (np.bincount(hours, late) / np.maximum(1, np.bincount(hours)))[hours]
    priors = [shift for shift in shifts if shift["kind"] == "prior"]
    assert priors
    for shift in priors:
        began, detected = (np.datetime64(shift[key].removesuffix("Z")) for key in ("began", "detected"))
        assert 0.4 < shift["from"] / usual[(began <= times) & (times < detected)].mean() < 1.6, shift
