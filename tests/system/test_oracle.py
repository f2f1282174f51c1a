"""The five textbook methods against QuaPy's answers, and the exact least-squares solutions, on real scores."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daemon import replay
from places import DATA
from streams import MINUTE

START = 1_700_006_400_000


@pytest.mark.parametrize("name", ["airline_lr", "diamonds_rf", "letter_lr", "shuttle_nb"])
def test_every_method_matches_the_oracle(name, tmp_path):
    oracle = json.loads((DATA.parent / "oracle" / f"{name}.json").read_text())
    rows = [window["rows"] for window in oracle["windows"]]
    times = np.repeat(START + MINUTE * np.arange(len(rows)), [len(each) for each in rows])
    events = pq.read_table(DATA / name / "pool.parquet").take(np.concatenate(rows))
    pq.write_table(events.append_column("ts", pa.array(times)), tmp_path / "events.parquet")
    prior = ",".join(map(str, oracle["options"]["EMQ"]["training_prior"]))

    records = replay(
        *(tmp_path / "events.parquet", "--reference", DATA / name / "reference.parquet", "--window", "1m"),
        *("--method", "sld", "--calibration", "none", "--training-prior", prior),
    )

    for record, window in zip(records, oracle["windows"], strict=True):
        expected = {
            "cc": (window["quapy"]["CC"], 1e-6),
            "pcc": (window["quapy"]["PCC"], 1e-6),
            "acc": (window["exact"]["ACC"], 1e-6),
            "pacc": (window["exact"]["PACC"], 1e-6),
            "sld": (window["quapy"]["EMQ"], 2e-4 if len(oracle["classes"]) == 2 else 1e-5),
        }
        for method, (shares, tolerance) in expected.items():
            found = [record["estimates"][method][each] for each in oracle["classes"]]
            assert found == pytest.approx(shares, abs=tolerance), method
        assert record["prevalence"] == record["estimates"]["sld"]
