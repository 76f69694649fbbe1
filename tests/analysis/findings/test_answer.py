"""The first sentence must not mislead someone who reads no further."""

import numpy as np
import pytest

from pat_tui.analysis import TaskResult, report, tally


@pytest.fixture
def table(tmp_path):
    def write(*groups):
        """Each is a task, a label, a size, a mean and a number of teams."""
        rows = [
            f"{task},{label},{size},{score},{-score}\n"
            for task, label, size, mean, count in groups
            for score in np.random.default_rng(size).normal(mean, 1, count)
        ]
        file = tmp_path / "scores.csv"
        file.write_text("task,label,team_size,score,loss\n" + "".join(rows))
        return file

    return write


def test_the_best_size_leads_although_it_is_a_team_short(table):
    found = report(table(("x", "", 1, 10, 100), ("x", "", 5, 15, 20), ("x", "", 10, 22, 9)))
    assert found.answer.sentence.startswith("On x, teams of 10 beat solo agents at 90 agents")
    assert (found.best_sizes[-1].agents, found.best_sizes[-1].team_size) == (100, 10)


def test_a_gain_from_team_size_is_no_win_over_the_baseline(table):
    sizes = ((1, 10, 50), (5, 16, 10))
    same = table(*(("x", label, *size) for label in "AB" for size in sizes))
    assert not report(same, baseline="A").answer.decided
    teams_only_for_b = table(("x", "A", *sizes[0]), *(("x", "B", *size) for size in sizes))
    assert "teams of 5 (B) beat" in report(teams_only_for_b, baseline="A").answer.sentence


def test_a_metric_is_named_with_the_direction_that_is_assumed(table):
    sentence = report(
        table(("x", "", 1, 10, 50), ("x", "", 5, 16, 10)), metric="loss"
    ).answer.sentence
    assert "by loss, where higher is taken to be better" in sentence


def test_long_labels_that_differ_are_summed_up_apart(table):
    labels = {f"{'p' * 60}{middle}{'q' * 60}": mean for middle, mean in (("a", 16), ("b", 4))}
    groups = [
        (task, label, *size)
        for task in "xy"
        for label, mean in labels.items()
        for size in ((1, 10, 25), (5, mean, 5))
    ]
    assert {row.tally.wins for row in report(table(*groups)).across_tasks} == {0, 2}


@pytest.mark.parametrize(("tasks", "has_interval"), [(4, False), (5, True)])
def test_a_mean_gain_over_few_tasks_has_no_interval(tasks, has_interval):
    gain = tally(TaskResult(10, 11 + n) for n in range(tasks)).mean_gain
    assert (gain.low is not None) == has_interval
