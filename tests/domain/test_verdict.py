import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.domain import limits
from pat_tui.domain.verdict import Direction, Verdict, parse_verdict

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("key"), inner),
    max_leaves=3,
)


def test_only_the_last_line_is_the_verdict():
    output = '{"score": 99}\r\nchecking\r\n{"score": -2, "feedback": " ok "}\r\n\r\n'
    assert parse_verdict(output) == Verdict("valid", -2.0, "ok")
    assert parse_verdict('{"score": 99}\nTraceback').status == "error"


def test_an_invalid_submission_keeps_no_score():
    line = '{"valid": false, "score": 9, "feedback": "overlap"}'
    assert parse_verdict(line) == Verdict("invalid", None, "overlap")


@pytest.mark.parametrize("score", ["NaN", "Infinity", "-Infinity", "1e999", "9" * 5000], ids=len)
def test_a_score_that_is_not_finite_is_invalid(score):
    verdict = parse_verdict(f'{{"score": {score}}}')
    assert (verdict.status, verdict.score) == ("invalid", None)
    assert "not a finite number" in verdict.feedback


@pytest.mark.parametrize(
    "output",
    [
        "",
        "2.5",
        "{}",
        "{'score': 1}",
        '{"score": "2.5"}',
        '{"score": true}',
        '{"score": null}',
        '{"valid": "false", "score": 1}',
        '{"score": 1, "feedback": ["a"]}',
        '{"score": 1, "metrics": {"holdout": "high"}}',
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_junk_is_the_verifiers_error_and_never_a_score(output):
    verdict = parse_verdict(output)
    assert (verdict.status, verdict.score) == ("error", None)
    assert len(verdict.feedback) < 300


def test_metrics_that_are_not_finite_are_dropped():
    verdict = parse_verdict('{"score": 1, "metrics": {"holdout": 2, "loss": NaN}}')
    assert verdict.metrics == {"holdout": 2.0}


def test_feedback_is_made_short_and_storable():
    feedback = parse_verdict(json.dumps({"score": 1, "feedback": "\ud800" + "x" * 10**6})).feedback
    assert len(feedback.encode()) < limits.SHOWN_OUTPUT + 100


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["score", "valid", "feedback", "metrics"]), values))
def test_a_verdict_has_a_finite_score_exactly_when_it_is_valid(fields):
    verdict = parse_verdict(json.dumps(fields))
    assert (verdict.status == "valid") == (verdict.score is not None)
    assert math.isfinite(verdict.score or 0)


@pytest.mark.parametrize("direction", Direction)
@pytest.mark.parametrize("score", [-1e308, 0.0, 1e308])
def test_any_score_outranks_having_none(direction, score):
    assert direction.beats(score, None)
    assert not direction.beats(None, score)
    assert not direction.beats(score, score)


def test_the_direction_orders_scores():
    scores = [None, 0.0, 2.0, -1.0]
    assert sorted(scores, key=Direction.MAXIMIZE.rank) == [2.0, 0.0, -1.0, None]
    assert sorted(scores, key=Direction.MINIMIZE.rank) == [-1.0, 0.0, 2.0, None]
