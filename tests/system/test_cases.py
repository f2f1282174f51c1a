"""Each folder of the shared cases, small inputs that were once misread, gives what its `expected` asks for."""

import json
import shlex
import subprocess

import pytest

from places import BINARY, DATA

CASES = DATA.parent / "cases"

# The events that are counted, and each class's share as `expected` gives it, in per cent.
SHARES = {
    "confidence-of-decision": (100, {"1": 39.8}),
    "decision-column-preferred": (100, {"spam": 20.0}),
    "label-prob-pairs": (100, {"spam": 20.0}),
    "multi-hot-labels": (100, {"abuse": 34.2, "spam": 33.9}),
    "named-decisions-reference": (100, {"spam": 21.6}),
    "nested-score-per-label": (100, {"abuse": 34.2, "spam": 33.9}),
    "other-column-prefixes": (100, {"shipping": 57.1}),
    "python-repr-cell": (100, {"spam": 20.0}),
    "rare-positive-interval": (3_000, {"positive": 1.18}),
    "score-just-over-one": (100, {"spam": 19.9}),
    "segment-two-unicode-forms": (100, {"spam": 20.0}),
    "top1-label-score": (100, {"spam": 20.0}),
    "where-skips-reference": (100, {"spam": 23.3}),
    "zero-shot-sorted": (100, {"spam": 20.0}),
}
# How far from the figure "about" may be.
POINTS = 0.5

# Words of the refusal.
REFUSALS = {
    "decision-taken-as-truth": "`Label` equals the classifier's decision on every row",
    "excel-serial-dates": "spreadsheet's serial date",
    "tie-labels": "4 rows have the label 0.5, which makes a third class",
    "weight-ignored-on-events": "--weight: this applies to a reference or to audit labels",
    "wrong-hint-y-columns": "--label y_true --scores y_prob",
}


def run(name, *more):
    """The case's own command, with JSON Lines in place of its table."""
    _, *arguments = shlex.split((CASES / name / "cmd").read_text().replace("--format table", "--format jsonl"))
    return subprocess.run([BINARY, *arguments, *more], cwd=CASES / name, capture_output=True, text=True, check=False)


def windows(name, *more):
    done = run(name, *more)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_every_case_is_here():
    assert {folder.name for folder in CASES.iterdir()} == {*SHARES, *REFUSALS, "top1-in-columns"}


@pytest.mark.parametrize("name", SHARES)
def test_shares(name):
    events, shares = SHARES[name]
    for window in windows(name):
        assert window["events"] == events
        assert {each: 100 * window["prevalence"][each] for each in shares} == pytest.approx(shares, abs=POINTS)


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals(name):
    done = run(name)
    assert done.returncode in (1, 2)
    assert REFUSALS[name] in done.stderr
    assert not done.stdout


def test_verdicts_of_three_classes_come_near_the_truth():
    (window,) = windows("top1-in-columns")
    assert window["prevalence"]["2"] == pytest.approx(0.6, abs=0.05)
    assert window["lower"]["2"] < 0.6 < window["upper"]["2"]


def test_a_rare_class_may_be_absent():
    (window,) = windows("rare-positive-interval")
    assert window["lower"]["positive"] == 0


def test_two_unicode_forms_are_one_segment():
    assert [window["segment"] for window in windows("segment-two-unicode-forms")] == [{}, {"region": "Caf\u00e9"}]


def test_the_setting_that_a_refusal_names_cures_it():
    (window,) = windows("decision-taken-as-truth", "--label", "churn")
    assert 100 * window["prevalence"]["1"] == pytest.approx(39.8, abs=POINTS)

    days = windows("excel-serial-dates", "--time-format", "spreadsheet")
    assert [(day["start"][:10], day["events"]) for day in days] == [("2026-03-03", 50), ("2026-03-04", 50)]

    assert windows("wrong-hint-y-columns", "--label", "y_true", "--scores", "y_prob", "--samples", "5")
