"""The short form of the fault run, on one broker."""

import faults

PLAN = [
    "crash",
    "pause",
    "scale",
    "recreate",
    "scale",
    "crash",
    "reference_away",
    "pause",
    "partition",
    "broker_restart",
    "recreate_audits",
    "crash",
    "scale",
    "restart",
]


def test_faults_change_no_result(tmp_path):
    outcome = faults.run(tmp_path, PLAN, seed=1, size=1)
    print(outcome.compared, outcome.takeovers)
    assert outcome.differences == []
    assert outcome.compared["windows"] > 100
    for part in ("revisions", "shift records", "planted shifts", "late events", "early events", "audit labels"):
        assert outcome.compared[part] > 0
