"""When windows close, are revised and leave the gauges. Each test has a monitor of its own in one daemon."""

import time

import pytest

from client import Record
from streams import DAY, EPOCH, HOUR, MINUTE, draw, instant, spread
from waiting import until
from windows import assert_same

FIRST = "1m", "all", instant(EPOCH)


@pytest.fixture(scope="module")
def run(module_deployment):
    deployment = module_deployment
    for name in ("late", "stamped", "outlier", "sliding", "local", "record_time"):
        deployment.monitor(name)
    deployment.monitor("too_late", revise_for="2m")
    deployment.monitor("quiet", partitions=3)
    deployment.monitor("held", partitions=2, idle_after="1h")
    deployment.monitor("live", windows=["2s"])
    deployment.config["monitors"]["outlier"]["idle_after"] = "1h"
    deployment.config["monitors"]["sliding"] |= {"windows": ["5m/2m"], "segments": ["region"]}
    deployment.config["monitors"]["local"] |= {"windows": ["1d"], "timezone": "America/New_York"}
    return deployment, deployment.start().ready()


def test_a_late_event_revises_its_window(run):
    deployment, _ = run
    events, late = draw(600, span=3 * MINUTE), draw(50, (0, 1), seed=1)
    deployment.send(events, "late")
    before = deployment.await_events(600, "late")
    deployment.send(late, "late")

    # The interval also reads the drift that was learned without the late events.
    expected = deployment.replay(events + late, "late")
    after = deployment.await_windows(expected, "late", ["end", "events", "prevalence", "estimates", "flags"])
    assert_same(after, expected, ["lower", "upper"], tolerance=0.002)
    revisions = [record["revision"] for record in deployment.published("late") if record["start"] == FIRST[2]]
    assert len(revisions) > 1
    assert revisions == list(range(len(revisions)))
    assert after.pop(FIRST)["prevalence"]["late"] > before.pop(FIRST)["prevalence"]["late"]
    assert after == before


def test_an_event_after_revise_for_is_too_late(run):
    deployment, daemon = run
    deployment.send(draw(1_000, span=10 * MINUTE), "too_late")
    deployment.await_events(1_000, "too_late")

    # A pane is sealed a moment after its last window is out. An event that comes sooner still counts.
    sent = []

    def refused():
        sent.extend(draw(1, seed=len(sent)))
        deployment.send(sent[-1:], "too_late")
        return [record for record in deployment.rejected() if record.headers["monitor"] == b"too_late"]

    assert until(refused, "a refusal")[0].headers["reason"] == b"too_late"

    def accounted():
        rejected = daemon.metric("events_rejected_total", monitor="too_late", reason="too_late")
        lost = daemon.metric("events_lost_total", monitor="too_late")
        return deployment.windows("too_late")[FIRST]["events"] + rejected + lost == 100 + len(sent)

    until(accounted, "each late event to be in its window, rejected or counted as lost")


def test_a_quiet_stream_publishes_its_last_window(run):
    """One of the three partitions is never written to."""
    deployment, _ = run
    events = draw(500, span=150_000)
    deployment.send(spread(events, 2), "quiet")
    deployment.await_windows(deployment.replay(events, "quiet"), "quiet")


def test_the_slowest_partition_holds_windows_open(run):
    deployment, daemon = run
    deployment.send([Record(event, 0) for event in draw(1_000, span=10 * MINUTE)], "held")
    daemon.await_metric("events_total", 1_000, monitor="held")
    deployment.send([Record(event, 1) for event in draw(1_000, span=10 * MINUTE, seed=1)], "held")

    deployment.await_events(1_800, "held")
    assert [(record["events"], record["revision"]) for record in deployment.published("held")] == [(200, 0)] * 9


def test_one_event_stamped_far_ahead_closes_nothing(run):
    deployment, daemon = run
    events = draw(500, span=5 * MINUTE)
    deployment.send(events[:50] + draw(1, start=EPOCH + 30 * DAY), "outlier")
    daemon.await_metric("events_total", 51, monitor="outlier")
    deployment.send(events[50:], "outlier")

    deployment.await_events(400, "outlier")
    assert [(record["events"], record["revision"]) for record in deployment.published("outlier")] == [(100, 0)] * 4


def test_a_slide_that_does_not_divide_the_size(run):
    deployment, _ = run
    events = draw(1_200, span=12 * MINUTE)
    deployment.send(events, "sliding")
    windows = deployment.await_windows(deployment.replay(events, "sliding"), "sliding")
    for (_, segment, _), record in windows.items():
        inside = [event for event in events if record["start"] <= instant(event["ts"]) < record["end"]]
        assert record["events"] == sum(segment in ("all", f"region={event['region']}") for event in inside)


def test_days_begin_at_local_midnight(run):
    deployment, _ = run
    march_9 = EPOCH + 68 * DAY + 5 * HOUR
    deployment.send(draw(71, start=march_9, span=71 * HOUR), "local")
    windows = deployment.await_events(71, "local", "1d")
    assert {start: record["events"] for (_, _, start), record in windows.items()} == {
        "2024-03-09T05:00:00Z": 24,
        "2024-03-10T05:00:00Z": 23,
        "2024-03-11T04:00:00Z": 24,
    }


def test_an_event_without_a_time_takes_its_records(run):
    deployment, _ = run
    events = draw(200, span=2 * MINUTE)
    deployment.send([Record({"scores": event["scores"]}, timestamp=event["ts"]) for event in events], "record_time")
    deployment.await_windows(deployment.replay(events, "record_time"), "record_time")


def test_results_about_old_events_are_stamped_when_produced(run):
    deployment, _ = run
    began = time.time() * 1000 - 1
    deployment.send([Record(value, timestamp=EPOCH) for value in [*draw(100), b"garbage"]], "stamped")
    deployment.await_events(100, "stamped")

    results = [record for record in deployment.tail("trend").read() if record.key.startswith(b"stamped/")]
    copies = until(lambda: [r for r in deployment.rejected() if r.headers["monitor"] == b"stamped"], "the copy")
    assert {record.key for record in results} == {b"stamped/1m/all/2024-01-01T00:00:00Z"}
    assert all(record.timestamp >= began for record in results + copies)


def test_an_old_value_does_not_linger_in_the_gauges(run):
    deployment, daemon = run

    def shown():
        deployment.send(draw(20, start=int(time.time() * 1000), span=1), "live")
        return daemon.samples("prevalence", monitor="live")

    until(shown, "a live window in the gauges")
    until(lambda: not daemon.samples("prevalence", monitor="live"), "the prevalence to leave")
    assert [sample.value for sample in daemon.samples("window_events", monitor="live", segment="all")] == [0]
    assert not daemon.samples("prevalence_upper", monitor="live")
