"""The short form of the fault run, on one broker."""

import faults

PLAN = ["crash", "pause", "scale", "scale", "crash", "pause", "partition", "broker_restart", "crash", "scale", "scale"]


def test_faults_change_no_result(tmp_path):
    outcome = faults.run(tmp_path, PLAN, seed=1, size=1)
    print(outcome.compared, outcome.takeovers)
    assert outcome.differences == []
    assert outcome.compared["windows"] > 100
    assert outcome.compared["shift records"] > 0
