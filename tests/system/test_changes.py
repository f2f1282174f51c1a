"""Settings and references that change under a monitor, and `reset`."""

import shutil

import pyarrow.parquet as pq
import pytest

from daemon import priorwatch
from streams import EPOCH, MINUTE, draw, instant, reference, rows
from waiting import until
from windows import assert_same, counts, latest

EVENTS = draw(2_000, span=10 * MINUTE)
EARLY, LATE = EVENTS[:1_000], EVENTS[1_000:]


def write_reference(path, count):
    pq.write_table(rows("flights_stream", "reference").table.slice(0, count), path.with_suffix(".new"))
    return path.with_suffix(".new").replace(path)


def run_early(deployment, **settings):
    deployment.monitor(**settings)
    deployment.send(EARLY)
    daemon = deployment.start()
    deployment.await_events(len(EARLY))
    return daemon


def from_minute(minute, windows):
    return {key: record for key, record in windows.items() if key[2] >= instant(EPOCH + minute * MINUTE)}


def reset(deployment, *more, **options):
    return priorwatch("reset", "--config", deployment.write(), "--monitor", "m", *more, **options)


def await_generation(deployment, generation, expected):
    def found():
        return latest(record for record in deployment.published() if record["generation"] == generation)

    until(lambda: counts(found()) == counts(expected), lambda: f"generation {generation}, not {counts(found())}")
    return found()


def test_a_rolling_restart_with_a_new_reference_and_window_carries_on(deployment):
    old = run_early(deployment)
    before = deployment.windows()
    smaller = write_reference(deployment.folder / "smaller.parquet", 5_000)
    deployment.config["monitors"]["m"] |= {"reference": smaller, "windows": ["1m", "5m"], "min_effect": 0.1}
    deployment.start().ready()
    old.stop()

    deployment.send(LATE)
    expected = from_minute(5, deployment.replay(EVENTS))
    until(lambda: counts(from_minute(5, deployment.windows())) == counts(expected), "the later windows")
    assert_same(from_minute(5, deployment.windows()), expected, ["estimates", "prevalence", "reference"])

    # The last window was published on a quiet topic. It is revised for its trend, once the detectors have read it.
    after = deployment.windows()
    last = max(before)
    assert after[last]["events"] == before.pop(last)["events"]
    assert before.items() <= after.items()


@pytest.fixture(scope="module")
def stopped(module_deployment):
    run_early(module_deployment).stop()
    return module_deployment


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"segments": ["region"]}, "segments"),
        ({"classes": ["late", "on_time"]}, "classes"),
        ({"windows": ["90s"]}, "90s"),
        ({"timezone": "Asia/Tokyo"}, "timezone"),
    ],
)
def test_an_unsound_change_stops_with_the_cure(stopped, monkeypatch, change, named):
    monkeypatch.setitem(stopped.config["monitors"], "m", stopped.config["monitors"]["m"] | change)
    daemon = stopped.start()
    assert daemon.exit_status() == 2
    checked = priorwatch("check", "--config", stopped.write(), status=2)
    for said in (daemon.log(), checked.stdout + checked.stderr):
        assert named in said
        assert "priorwatch reset --monitor m" in said


def test_an_instance_that_disagrees_disturbs_nobody(deployment):
    run_early(deployment)
    expected = deployment.replay(EVENTS)
    deployment.config["monitors"]["m"]["segments"] = ["region"]
    deployment.monitor("other")
    newcomer = deployment.start()
    until(lambda: "priorwatch reset" in newcomer.log(), "the cure")

    deployment.send(LATE)
    deployment.send(EARLY, "other")
    deployment.await_windows(expected)
    deployment.await_events(len(EARLY), "other")
    assert deployment.kafka.members(f"{deployment.prefix}.m.ingest") == 1
    assert newcomer.process.poll() is None


def test_reset(deployment):
    daemon = run_early(deployment)
    refused = reset(deployment, "--yes", status=None)
    assert refused.returncode != 0
    assert "running" in refused.stderr
    daemon.stop()

    recorded = len(deployment.tail("m.control").read_to_end())
    reset(deployment, stdin="n\n", status=None)
    assert len(deployment.tail("m.control").read_to_end()) == recorded

    deployment.config["monitors"]["m"]["segments"] = ["region"]
    reset(deployment, "--yes")
    daemon = deployment.start()
    expected = deployment.replay(EARLY)
    assert_same(await_generation(deployment, 1, expected), expected)
    daemon.stop()

    deployment.send(LATE)
    reset(deployment, "--yes", "--from", instant(EPOCH + 3 * MINUTE))
    deployment.start()
    await_generation(deployment, 2, from_minute(3, deployment.replay(EVENTS)))


def test_start_latest_leaves_the_backlog_out(deployment):
    deployment.monitor(start="latest")
    deployment.send(EARLY)
    deployment.start().ready().stop()
    deployment.send(LATE)
    deployment.start()
    deployment.await_windows(deployment.replay(LATE))


def test_a_changed_reference_is_picked_up_and_a_broken_one_is_not(deployment):
    path = deployment.folder / "reference.parquet"
    shutil.copyfile(reference(), path)
    daemon = run_early(deployment, reference=path)
    expected = deployment.replay(EVENTS)

    path.write_bytes(path.read_bytes()[:10_000])
    daemon.await_metric("reference_broken", 1)
    deployment.send(LATE)
    deployment.await_windows(expected, fields=["events", "estimates", "reference"])

    write_reference(path, 5_000)
    daemon.await_metric("reference_broken", 0)
    more = draw(200, start=EPOCH + 10 * MINUTE)
    deployment.send(more)
    newest = from_minute(10, deployment.await_events(len(EVENTS + more)))
    assert_same(newest, deployment.replay(more), ["estimates", "reference"])
    assert {record["reference"] for record in newest.values()}.isdisjoint(r["reference"] for r in expected.values())
