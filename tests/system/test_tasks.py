"""Ordinal and multi-label streams give the windows of `replay`, near the truth."""

import numpy as np
import pytest

from streams import EPOCH, MINUTE, draw, instant, reference, rows, spread
from windows import SETTLED

FIRST = "1m", "all", instant(EPOCH)


def test_ordinal(deployment):
    source = rows("diamonds_rf", "pool")
    events = draw(6_000, [0.05, 0.15, 0.3, 0.3, 0.2], span=3 * MINUTE, source=source)
    settings = {"task": "ordinal", "values": [1, 2, 3, 4, 5], "windows": ["1m", "2m/1m"], "segments": ["region"]}
    deployment.monitor(partitions=3, reference=reference("diamonds_rf"), **settings)
    deployment.send(spread(events, 3))
    deployment.start()

    record = deployment.await_windows(deployment.replay(events), fields=(*SETTLED, "gaps"))[FIRST]
    truth = np.mean([source.classes.index(event["label"]) + 1 for event in events[:2_000]])
    assert {"o-acc", "o-pacc", "o-sld"} <= record["estimates"].keys()
    assert record["mean"]["lower"] < record["mean"]["value"] < record["mean"]["upper"]
    assert record["mean"]["value"] == pytest.approx(truth, abs=0.1)


def test_multilabel(deployment):
    source = rows("emotions_multilabel", "pool")
    events = [{"ts": EPOCH + 20 * index, "scores": each} for index, each in enumerate(source.scores[:9_000].tolist())]
    deployment.monitor(partitions=3, reference=reference("emotions_multilabel"), task="multilabel")
    deployment.send(spread(events, 3))
    deployment.start()

    record = deployment.await_windows(deployment.replay(events))[FIRST]
    truth = {label: source.table[f"y_{label}"].to_numpy()[:3_000].mean() for label in source.classes}
    assert record["prevalence"] == pytest.approx(truth, abs=0.04)
