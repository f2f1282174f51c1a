"""Each model server's shape, with the configuration that `init` prints, gives the windows of plain JSON."""

import pyarrow.parquet as pq
import pytest

from daemon import replay
from onboarding import onboard
from senders import BATCH, SENDERS
from streams import EPOCH, MINUTE, draw, reference, rows, write_lines
from windows import latest

COUNT = 600


def case(name, folder):
    """The events, their classes, the reference, and the flags with which `replay` reads them as plain JSON."""
    if name == "spark":
        source = rows("diamonds_rf", "pool")
        return draw(COUNT, [0.2] * 5, span=3 * MINUTE, source=source), source.classes, reference("diamonds_rf"), []
    if name == "moderation":
        source, path = rows("emotions_multilabel", "reference"), folder / "moderation.parquet"
        names = [column.replace("_", "_emotion/", 1) for column in source.table.column_names]
        pq.write_table(source.table.rename_columns(names), path)
        scores = (source.scores * (source.scores > 0.02))[:COUNT].tolist()
        events = [{"ts": EPOCH + 300 * index, "scores": each} for index, each in enumerate(scores)]
        return events, [f"emotion/{label}" for label in source.classes], path, ["--task", "multilabel"]
    events = draw(COUNT, span=3 * MINUTE)
    for event in events:
        event["scores"][0] = 1 - event["scores"][1]
    return events, ["on_time", "late"], reference(), []


@pytest.fixture(scope="module")
def run(module_deployment):
    deployment, failures = module_deployment, {}
    for name, send in SENDERS.items():
        events, classes, path, _ = case(name, deployment.folder)
        try:
            onboard(deployment, name, send(events, classes), path)
        except AssertionError as failure:
            failures[name] = failure
    return deployment, deployment.start(), failures


@pytest.mark.parametrize("name", SENDERS)
def test_windows_equal_plain_json(run, name):
    deployment, daemon, failures = run
    assert name not in failures, failures[name]
    events, _, path, flags = case(name, deployment.folder)
    plain = write_lines(deployment.folder / "plain.jsonl", events)
    print(deployment.config["monitors"][name])

    deployment.await_windows(latest(replay(plain, "--reference", path, "--window", "1m", *flags)), name)
    daemon.await_metric("events_total", COUNT, monitor=name)
    assert daemon.metric("events_rejected_total", monitor=name) == (COUNT // BATCH if name == "tensorflow_nan" else 0)
