import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.domain.experiment.budget import Budget, Spent

limit = st.none() | st.integers(1, 100)
budgets = st.builds(Budget, limit, limit, limit)
spendings = st.builds(Spent, st.integers(0, 120), st.integers(0, 120), st.integers(0, 120))


@pytest.mark.parametrize("spent", [Spent(tokens=100), Spent(turns=6), Spent(seconds=60.0)])
def test_the_first_unit_to_run_out_ends_the_budget(spent):
    assert Budget(100, 5, 60.0).less(spent).empty


def test_a_budget_with_a_little_of_each_unit_left_goes_on():
    left = Budget(100, 5, 60.0).less(Spent(99, 4, 59.5))
    assert left == Budget(1, 1, 0.5)
    assert not left.empty


def test_a_unit_with_no_limit_never_runs_out():
    assert Budget(turns=5).less(Spent(10**9, 1, 1e9)) == Budget(turns=4)


def test_the_share_used_is_that_of_the_unit_nearest_its_end():
    assert Budget(100, 4, None).share_used(Spent(10, 3, 1e9)) == 0.75


@settings(derandomize=True, deadline=None)
@given(budgets, spendings, spendings)
def test_spending_adds_up_and_the_share_is_full_only_when_the_budget_is_empty(budget, one, two):
    left = budget.less(one + two)
    assert left == budget.less(one).less(two)
    assert left.empty == (budget.share_used(one + two) == 1)


def test_a_budget_is_stated_in_its_limited_units():
    assert str(Budget(tokens=2000, turns=1)) == "2,000 generated tokens or 1 turn"
    assert str(Budget(seconds=7200)) == "2h00m of working time"
