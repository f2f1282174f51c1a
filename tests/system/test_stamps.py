"""Events whose times are wrong, old or steadily late cost no good event and silence no alert."""

import pytest

from client import Record
from streams import DAY, EPOCH, HOUR, MINUTE, SECOND, draw, instant, spread
from waiting import until

STEADY = (0.77, 0.23)
SHIFTED = (0.4, 0.6)


@pytest.fixture(scope="module")
def run(module_deployment):
    deployment = module_deployment
    # With no idleness, only events move these monitors' clocks, however slow the machine is.
    deployment.monitor("fast_clock", baseline="reference", revise_for="5m", idle_after="1h")
    deployment.monitor("late_region", baseline="reference", segments=["region"], idle_after="1h")
    deployment.monitor("backfill", windows=["1m", "1d"], idle_after="1h")
    return deployment, deployment.start().ready()


def minute(number, shares=STEADY, count=400, seed=0):
    return draw(count, shares, start=EPOCH + number * MINUTE, seed=seed)


def feed_live(deployment, daemon, monitor, batches):
    """Sends each batch only when the one before has been committed."""

    def read():
        return sum(daemon.metric(name, monitor=monitor) for name in ("events_total", "events_rejected_total"))

    sent = read()
    for batch in batches:
        deployment.send(batch, monitor)
        sent += len(batch)
        until(lambda sent=sent: read() == sent, "the batch to be read")


def before(windows, time):
    return {key: record for key, record in windows.items() if record["end"] <= instant(time)}


def fired(deployment, monitor):
    """The segments in which a class mix has shifted."""
    return {shift["segment"].get("region", "all") for shift in deployment.shifts(monitor) if shift["kind"] == "prior"}


def test_three_events_with_a_fast_clock_silence_no_alert(run):
    deployment, daemon = run
    batches = [minute(0) + minute(1) + minute(2), minute(53, count=3)]
    batches += [minute(number, SHIFTED) + minute(number + 1, SHIFTED) for number in range(3, 15, 2)]
    feed_live(deployment, daemon, "fast_clock", batches)

    expected = deployment.replay([event for batch in batches for event in batch], "fast_clock")
    until(lambda: instant(EPOCH + 12 * MINUTE) in {key[2] for key in deployment.windows("fast_clock")}, "the windows")
    found = before(deployment.windows("fast_clock"), EPOCH + 13 * MINUTE)
    assert {key: r["events"] for key, r in found.items()} == dict.fromkeys(before(expected, EPOCH + 13 * MINUTE), 400)
    until(lambda: fired(deployment, "fast_clock"), "the shift")
    until(lambda: daemon.metric("window_events", monitor="fast_clock") == 400, "a full window in the gauges")
    assert daemon.metric("events_rejected_total", monitor="fast_clock") == 0


def test_wrong_stamps_in_a_backlog_cost_no_good_event(deployment):
    count = 240_000
    deployment.monitor(partitions=4, windows=["5m"])
    line = b'{"ts": %d, "scores": [0.7, 0.3]}'
    records = [Record(line % (EPOCH + number * DAY // count), number % 4) for number in range(count)]
    wrong = [Record(line % (EPOCH + 9 * HOUR), partition) for partition in range(4) for _ in range(3)]
    deployment.send([*records[: count // 24], *wrong, *records[count // 24 :]])
    daemon = deployment.start()
    deployment.await_events(count + len(wrong), window="5m")
    assert daemon.metric("events_rejected_total") == daemon.metric("events_lost_total") == 0


def test_idleness_ends_with_the_instance_that_claimed_it(deployment):
    """The survivor reads its own partitions a whole session before it is given the others."""
    deployment.monitor(partitions=4)
    deployment.config["kafka"]["properties"] = {"session.timeout.ms": "6000"}
    daemons = [deployment.start(), deployment.start()]
    until(lambda: [daemon.metric("partitions_owned") for daemon in daemons] == [2, 2], "the partitions to be shared")
    deployment.send(spread(minute(0), 4))
    deployment.await_events(400)

    survivor, victim = sorted(daemons, key=lambda daemon: -daemon.metric("estimating"))
    victim.kill()
    deployment.send(spread(draw(40_000, start=EPOCH + MINUTE, span=100 * MINUTE), 4))
    deployment.await_events(40_400)
    assert survivor.metric("events_rejected_total") == survivor.metric("events_lost_total") == 0


def test_a_backfill_beside_live_events_is_rejected_and_flagged(run):
    """This morning's panes are sealed, as yesterday's are, but today's window of a day can still be flagged."""
    deployment, daemon = run
    noon = 36 * 60
    today = [minute(noon - 600), minute(noon - 300) + minute(noon - 299)] + [minute(noon + n) for n in range(3)]
    feed_live(deployment, daemon, "backfill", today)
    until(lambda: daemon.metric("frontier_timestamp_seconds", monitor="backfill") * SECOND > EPOCH + 36 * HOUR, "noon")

    morning = minute(noon - 600, count=100, seed=1)
    yesterday = minute(noon - 24 * 60, count=100)
    live = minute(noon + 3)
    mixed = [event for group in zip(live[:100], morning, yesterday, strict=True) for event in group] + live[100:]
    tomorrow = [minute(noon + 13 * 60 + n) for n in range(3)]
    feed_live(deployment, daemon, "backfill", [mixed, *tomorrow])

    day = until(lambda: deployment.windows("backfill").get(("1d", "all", instant(EPOCH + DAY))), "today's window")
    assert day["events"] == sum(map(len, today)) + len(live)
    assert "incomplete" in day["flags"]
    assert deployment.windows("backfill")["1m", "all", instant(EPOCH + (noon + 3) * MINUTE)]["events"] == 400
    daemon.await_metric("events_rejected_total", len(morning + yesterday), monitor="backfill", reason="too_late")


def test_a_region_that_is_steadily_late_gets_its_alert(run):
    deployment, daemon = run

    def arriving(number):
        prompt = [event | {"region": "us"} for event in minute(number)]
        shares = SHIFTED if number >= 45 else STEADY
        late = [event | {"region": "eu"} for event in minute(number - 5, shares, 200, seed=1)]
        return sorted(prompt + late, key=lambda event: event["ts"] % MINUTE)

    batches = [arriving(number) + arriving(number + 1) for number in range(6, 66, 2)]
    feed_live(deployment, daemon, "late_region", batches)
    until(lambda: fired(deployment, "late_region") >= {"all", "eu"}, lambda: f"not {fired(deployment, 'late_region')}")
    assert "us" not in fired(deployment, "late_region")
    assert daemon.metric("detector_wait_seconds", monitor="late_region", segment="region=eu") >= 4 * 60
    assert daemon.metric("trend", monitor="late_region", segment="region=eu", class_="late") > 0.5
