"""Records are read as their sender meant them by `init`, `check` and `run`, and a wrong reading does not pass."""

import math
import time
from functools import partial

import pytest

from daemon import priorwatch, replay
from onboarding import onboard
from senders import batched, each, ranked
from streams import EPOCH, HOUR, MINUTE, draw, instant, reference, rows, write_lines
from tensors import Responses
from waiting import until
from windows import assert_same, latest

CLASSES = ["on_time", "late"]
COUNT = 2_000
EVENTS = draw(COUNT, span=2 * MINUTE)
for _event in EVENTS:
    _event["scores"][0] = 1 - _event["scores"][1]


def best_first(named):
    return sorted(named.items(), key=lambda pair: -pair[1])


def zero_shot(_, named):
    labels, scores = zip(*best_first(named), strict=True)
    return {"sequence": "JFK to LAX", "labels": labels, "scores": scores}


def decided(_, named):
    (name, score), _ = best_first(named)
    return {"prediction": name, "confidence": score}


def tokens(_, named):
    return {"top_logprobs": [{"token": name, "logprob": math.log(p or 1e-300)} for name, p in best_first(named)]}


SHAPES = {
    "pipeline": each(lambda _, named: ranked(named)[0]),
    "zero_shot": each(zero_shot),
    "nested_pairs": each(lambda _, named: {"sentiment": ranked(named)}),
    "label_prob": each(lambda _, named: {"predicted": [{"label": n, "prob": p} for n, p in best_first(named)]}),
    "confidence": each(decided),
    "logprobs": each(tokens),
}
TENSORS = {
    "tensor": Responses.with_contents,
    "raw_tensor": Responses.with_raw_contents,
    "lone_tensor": Responses.with_lone_scores,
}


def verdict(late):
    return "late" if late > 0.6 else "unsure" if late > 0.25 else "on_time"


def labelled_reference():
    source = rows("flights_stream", "reference")
    return [(source.classes[label], late) for label, late in zip(source.labels, source.scores[:, 1], strict=True)]


def set_up_with_init(deployment):
    for name, send in SHAPES.items():
        onboard(deployment, name, send(EVENTS, CLASSES), reference())

    responses = Responses(deployment.folder)
    for name, serialize in TENSORS.items():
        send = batched(partial(serialize, responses))
        onboard(deployment, name, send(EVENTS, CLASSES), reference(), "--schema", str(responses.schema))

    items = [{"probability": event["scores"][1], "region": event["region"], "ts": event["ts"]} for event in EVENTS]
    # Some batches straddle the windows.
    batches = [{"results": items[first : first + 7]} for first in range(0, COUNT, 7)]
    onboard(deployment, "per_item", batches, reference(), "--segment", "region=results[*].region")

    judged = [{"label": label, "verdict": verdict(late)} for label, late in labelled_reference()]
    verdicts = [{"ts": event["ts"], "verdict": verdict(event["scores"][1])} for event in EVENTS]
    onboard(deployment, "verdicts", verdicts, write_lines(deployment.folder / "judged.jsonl", judged))


def set_up_by_hand(deployment):
    deployment.monitor("misread", scores="confidence")
    deployment.send(SHAPES["confidence"](EVENTS, CLASSES), "misread")

    # A review queue: all that the classifier flags, and a twentieth of the rest.
    queue = [
        {"label": label, "p_on_time": 1 - late, "p_late": late, "weight": 1 if late > 0.5 else 20}
        for index, (label, late) in enumerate(labelled_reference())
        if late > 0.5 or index % 20 == 0
    ]
    path = write_lines(deployment.folder / "queue.jsonl", queue)
    topic = deployment.monitor("biased", reference=path)
    deployment.monitor("weighted", topic=topic, reference=path, weight="weight")
    deployment.send(EVENTS, "biased")

    deployment.monitor("only_arrow", topic=topic, encoding="arrow")
    deployment.monitor("patient", lateness="90s", idle_after="1h")
    deployment.monitor("ahead", future_tolerance="3h")

    of_grades = {"reference": reference("diamonds_rf"), "windows": ["2m/1m"]}
    topic = deployment.monitor("roomy", **of_grades)
    deployment.monitor("tight", topic=topic, memory="64KiB", **of_grades)


@pytest.fixture(scope="module")
def run(module_deployment):
    """The deployment, its daemon, and what `check` said of the monitors that `init` proposed."""
    deployment = module_deployment
    set_up_with_init(deployment)
    checked = priorwatch("check", "--config", deployment.write(), status=None)
    set_up_by_hand(deployment)
    return deployment, deployment.start(), checked


def assert_true_shares(windows):
    for (_, segment, start), record in windows.items():
        within = [event for event in EVENTS if start <= instant(event["ts"]) < record["end"]]
        labels = [event["label"] for event in within if segment in ("all", f"region={event['region']}")]
        assert record["events"] == len(labels)
        assert record["prevalence"]["late"] == pytest.approx(labels.count("late") / len(labels), abs=0.04)
        assert not {"misread", "biased_reference"} & set(record["flags"])


def plain(deployment, *flags):
    path = write_lines(deployment.folder / "plain.jsonl", EVENTS)
    return latest(replay(path, "--reference", reference(), "--window", "1m", *flags))


def test_check_passes_what_init_proposes_and_says_how_it_reads(run):
    deployment, _, checked = run
    assert checked.returncode == 0, checked.stderr
    assert "are rejected" not in checked.stdout
    (line,) = (line for line in checked.stderr.splitlines() if deployment.topic("confidence") in line)
    assert line.endswith(
        "scores from `confidence`, as the probability of the class in `prediction`; class from `prediction`; "
        "time from `kafka:timestamp`; no weight"
    )


@pytest.mark.parametrize("name", [*SHAPES, *TENSORS])
def test_each_shape_gives_the_windows_of_plain_json(run, name):
    deployment, _, _ = run
    windows = deployment.await_events(COUNT, name)
    assert_true_shares(windows)
    assert_same(windows, plain(deployment), ["events", "estimates", "lower", "upper"], 1e-5)


def test_each_item_of_a_batch_has_its_own_time_and_segment(run):
    deployment, _, _ = run
    assert_true_shares(deployment.await_windows(plain(deployment, "--segment", "region"), "per_item"))


def test_unsure_verdicts_are_counted(run):
    deployment, _, _ = run
    assert sum(verdict(event["scores"][1]) == "unsure" for event in EVENTS) > COUNT / 20
    assert_true_shares(deployment.await_events(COUNT, "verdicts"))


@pytest.mark.parametrize(("name", "flag"), [("misread", "misread"), ("biased", "biased_reference")])
def test_the_daemon_flags_every_window(run, name, flag):
    deployment, _, _ = run
    assert [flag in record["flags"] for record in deployment.await_events(COUNT, name).values()] == [True, True]


def test_weights_cure_a_reference_that_was_drawn_by_score(run):
    deployment, _, _ = run
    assert_true_shares(deployment.await_events(COUNT, "weighted"))


def test_a_stated_encoding_is_the_only_one_read(run):
    _, daemon, _ = run
    daemon.await_metric("events_rejected_total", COUNT, monitor="only_arrow", reason="undecodable")


def test_future_tolerance_says_how_far_ahead_an_event_may_be(run):
    deployment, daemon, _ = run
    now = int(time.time()) * 1000
    deployment.send([*draw(3, start=now + 2 * HOUR), *draw(2, start=now + 4 * HOUR)], "ahead")
    daemon.await_metric("events_total", 3, monitor="ahead")
    daemon.await_metric("events_rejected_total", 2, monitor="ahead", reason="future")


def test_lateness_holds_a_window_open(run):
    """The first window is still open for events that come a minute after its end, so it needs no revision."""
    deployment, daemon, _ = run
    deployment.send(EVENTS, "patient")
    daemon.await_metric("events_total", COUNT, monitor="patient")
    deployment.send(draw(100), "patient")
    daemon.await_metric("events_total", COUNT + 100, monitor="patient")
    deployment.send(draw(2_000, start=EPOCH + 2 * MINUTE, span=2 * MINUTE), "patient")
    first = until(lambda: deployment.published("patient"), "the first window")[0]
    assert (first["start"], first["events"], first["revision"]) == (instant(EPOCH), 1_100, 0)


def test_rows_past_the_memory_budget_are_sampled(run):
    """A pane is thinned once its first window is out, so the next window that covers it shows that."""
    deployment, _, _ = run

    def flags(name, start):
        key = "2m/1m", "all", instant(start)
        return until(lambda: deployment.windows(name).get(key), f"the window {key} of {name}")["flags"]

    for start in (EPOCH, EPOCH + MINUTE, EPOCH + 2 * MINUTE):
        deployment.send(draw(5_000, [0.2] * 5, start=start, source=rows("diamonds_rf", "pool")), "roomy")
        sampled = {name: "sampled" in flags(name, start - MINUTE) for name in ("roomy", "tight")}
    assert sampled == {"roomy": False, "tight": True}


# The settings, the events, and what `check` must say.
MISFITS = {
    "confidence": ({"scores": "confidence"}, SHAPES["confidence"], '`decision = "prediction"`'),
    "sorted": ({}, each(lambda scores, _: {"scores": sorted(scores, reverse=True)}), "`score_names`"),
    "reversed": ({}, each(lambda scores, _: {"scores": scores[::-1]}), "in the order late,on_time"),
    "decisions": (
        {"scores": "prediction"},
        each(lambda scores, _: {"prediction": round(scores[1]), "probability": scores[1]}),
        '`scores = "probability"`',
    ),
}
# The audit label of an event, and what `check` must say.
MISFIT_LABELS = {
    "no scores": (lambda event: {"id": event["ts"], "label": event["label"]}, "missing_scores"),
    "reversed": (lambda event: event | {"scores": event["scores"][::-1]}, "in the order late,on_time"),
    "decisions": (lambda event: event | {"label": CLASSES[round(event["scores"][1])]}, "equals the classifier's"),
}


@pytest.mark.parametrize("name", MISFITS)
def test_check_fails_on_a_reading_that_does_not_fit(deployment, name):
    settings, send, says = MISFITS[name]
    deployment.monitor(**settings)
    deployment.send(send(EVENTS, CLASSES))
    assert says in priorwatch("check", "--config", deployment.write(), status=2).stderr.partition("problem(s)")[2]


@pytest.mark.parametrize("name", MISFIT_LABELS)
def test_check_fails_on_audit_labels_that_do_not_fit(deployment, name):
    label, says = MISFIT_LABELS[name]
    deployment.kafka.create(deployment.topic("audit"))
    deployment.monitor(audit_topic=deployment.topic("audit"))
    deployment.send(EVENTS)
    deployment.kafka.send(deployment.topic("audit"), map(label, EVENTS[::4]))
    assert says in priorwatch("check", "--config", deployment.write(), status=2).stderr.partition("problem(s)")[2]


def test_init_finds_the_order_of_a_list_and_refuses_one_that_has_none(deployment):
    proposed = onboard(deployment, "reversed", MISFITS["reversed"][1](EVENTS, CLASSES), reference())
    assert proposed["classes"] == ["late", "on_time"]
    with pytest.raises(AssertionError, match=r"(?s)exit status 2.*`score_names`"):
        onboard(deployment, "sorted", MISFITS["sorted"][1](EVENTS, CLASSES), reference())
