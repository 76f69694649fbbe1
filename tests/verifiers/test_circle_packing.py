import json
import math
import subprocess
import sys

import pytest

from pat_tui.catalog.tasks import load_task
from pat_tui.domain.verdict import parse_verdict

TASK = load_task("circle-packing")
# Touching circles of radius 0.1, and one in a gap between four of them.
GRID = [[0.1 + 0.2 * column, 0.1 + 0.2 * row, 0.1] for row in range(5) for column in range(5)]
GAP = 0.1 * math.sqrt(2) - 0.1


def judge(folder, circles=None):
    if circles is not None:
        text = circles if isinstance(circles, str) else json.dumps(circles)
        (folder / "circles.json").write_text(text)
    command = [sys.executable, "-S", "verify.py", folder]
    return parse_verdict(subprocess.check_output(command, cwd=TASK.verifier, text=True))


def test_the_starting_solution_is_valid_and_the_local_check_agrees(tmp_path):
    for script in ("solution.py", "check.py"):
        output = subprocess.check_output([sys.executable, TASK.workspace / script], cwd=tmp_path)
    assert judge(tmp_path).score == pytest.approx(2.29)
    assert b"2.290000000" in output


def test_circles_may_touch_and_the_tolerance_earns_nothing(tmp_path):
    touching = [*GRID, [0.2, 0.2, GAP]]
    score = judge(tmp_path, touching).score
    assert score == pytest.approx(2.5 + GAP, abs=1e-12)
    assert judge(tmp_path, [[x, y, r + 4e-10] for x, y, r in touching]).score <= score


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ([0.2, 0.2, GAP + 1e-8], "and 25 overlap"),
        ([0.0, 0.2, 0.001], "Circle 25 crosses a side"),
        ([0.2, 0.2, -0.01], "Circle 25 must be"),
        ([math.nan, 0.2, 0.5], "Circle 25 must be"),
        ([0.2, 0.2, math.inf], "Circle 25 must be"),
        ([0.2, 0.2, "0.01"], "Circle 25 must be"),
        ([0.2, 0.2, False], "Circle 25 must be"),
        ([0.2, 0.2], "Circle 25 must be"),
    ],
)
def test_one_bad_circle_is_named_and_makes_the_packing_invalid(tmp_path, last, words):
    verdict = judge(tmp_path, [*GRID, last])
    assert verdict.status == "invalid"
    assert words in verdict.feedback


@pytest.mark.parametrize(
    "circles",
    [None, "", "{}", GRID, "[" * 50_000, " " * 200_000],
    ids=["missing", "empty", "object", "too few", "deep", "large"],
)
def test_an_unusable_file_is_the_submissions_fault(tmp_path, circles):
    verdict = judge(tmp_path, circles)
    assert verdict.status == "invalid"
    assert "circles.json" in verdict.feedback
