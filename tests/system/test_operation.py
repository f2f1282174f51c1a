"""What an operator sees: the topics that are made, the gauges, the stop, and `check`."""

import signal

import pytest

from daemon import priorwatch
from streams import EPOCH, MINUTE, draw, instant, spread
from waiting import until


def check(deployment, *more, status):
    done = priorwatch("check", "--config", deployment.write(), *more, status=status)
    return done.stdout + done.stderr


def own_topics(deployment):
    names = (name.partition(".") for name in deployment.kafka.topics())
    return {rest for prefix, _, rest in names if prefix == deployment.prefix}


def test_topics_are_made_with_sound_settings(deployment):
    deployment.monitor()
    deployment.start().ready()
    settings = {name: deployment.kafka.settings(f"{deployment.prefix}.{name}") for name in own_topics(deployment)}
    assert {name: each["cleanup.policy"] for name, each in settings.items()} == {
        "trend": "compact,delete",
        "shifts": "compact,delete",
        "rejected": "delete",
        "m.panes": "delete",
        "m.state": "compact",
        "m.control": "compact",
    }
    assert int(settings["trend"]["retention.ms"]) >= 30 * 86_400_000
    assert int(settings["rejected"]["retention.bytes"]) > 0
    assert int(settings["m.panes"]["retention.bytes"]) == -1
    assert int(settings["m.state"]["segment.bytes"]) <= 64 << 20


def test_a_state_topic_that_would_lose_records_is_refused(deployment):
    deployment.monitor()
    deployment.kafka.create(f"{deployment.prefix}.m.state", settings={"cleanup.policy": "delete"})
    daemon = deployment.start()
    assert daemon.exit_status() == 2
    assert "cleanup.policy" in daemon.log()


def test_gauges_show_the_newest_window(deployment):
    deployment.monitor(segments=["region"], idle_after="1h")
    deployment.send(draw(2_500, span=150_000))
    daemon = deployment.start()
    windows = deployment.await_events(2_000)
    daemon.await_metric("window_end_timestamp_seconds", (EPOCH + 2 * MINUTE) / 1000, segment="all")

    for segment in ("all", "region=eu", "region=us"):
        record, labels = windows["1m", segment, instant(EPOCH + MINUTE)], {"monitor": "m", "segment": segment}
        assert daemon.metric("window_events", window="1m", **labels) == record["events"]
        gauges = {
            "prevalence": "prevalence",
            "prevalence_lower": "lower",
            "prevalence_upper": "upper",
            "trend": "trend",
        }
        for gauge, field in gauges.items():
            shown = {sample.labels["class"]: sample.value for sample in daemon.samples(gauge, **labels)}
            assert shown == pytest.approx(record[field], abs=1e-7)

    estimates = windows["1m", "all", instant(EPOCH + MINUTE)]["estimates"]
    shown = [(sample.labels["method"], sample.value) for sample in daemon.samples("estimate", class_="late")]
    assert len(shown) == len(estimates)
    assert dict(shown) == pytest.approx({method: shares["late"] for method, shares in estimates.items()}, abs=1e-7)
    assert daemon.samples("learning") and daemon.samples("shift_active")
    assert daemon.metric("shift_active") == 0
    daemon.await_metric("events_total", 2_500)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_stops_it_cleanly(deployment, stop):
    events = draw(30_000, span=10 * MINUTE)
    deployment.monitor(partitions=2)
    daemon = deployment.start().ready()
    deployment.send(spread(events, 2))
    daemon.process.send_signal(stop)
    assert daemon.exit_status() == 0

    groups = [f"{deployment.prefix}.m.{stage}" for stage in ("ingest", "estimate")]
    assert [deployment.kafka.members(group) for group in groups] == [0, 0]
    deployment.start()
    deployment.await_windows(deployment.replay(events))


def test_it_waits_for_an_input_topic_that_is_not_there_yet(deployment):
    topic = deployment.monitor(topic=deployment.topic("later"))
    daemon = deployment.start()
    until(lambda: topic in daemon.log() and "does not exist" in daemon.log(), "a complaint")
    assert daemon.get("/readyz")[0] != 200
    deployment.kafka.create(topic)
    deployment.send(draw(100))
    deployment.await_events(100)


def test_check_passes_and_changes_nothing(deployment):
    deployment.monitor()
    deployment.send(draw(500))
    assert f"{deployment.prefix}.m.state" in check(deployment, status=0)
    assert not own_topics(deployment)
    groups = deployment.kafka.admin.list_consumer_groups().result().valid
    assert not [group.group_id for group in groups if group.group_id.startswith(deployment.prefix)]


def test_check_reports_every_mistake_at_once(deployment):
    deployment.monitor("absent", topic=deployment.topic("nowhere"))
    deployment.monitor("raw")
    deployment.send([{"ts": EPOCH, "scores": [2.5, -1.5]}] * 50, "raw")
    deployment.monitor("unlabelled", reference="missing.parquet")
    report = check(deployment, status=2)
    assert deployment.topic("nowhere") in report
    assert "logits" in report
    assert "missing.parquet" in report


def test_check_names_the_nearest_setting(deployment):
    deployment.monitor(latenes="5s")
    assert "lateness" in check(deployment, "--offline", status=2)
