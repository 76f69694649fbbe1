import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.teams import check_split, plan_teams

seeded = settings(derandomize=True, deadline=None, max_examples=60)


def test_agents_are_numbered_in_team_order():
    lineup = [(member.agent, member.team) for member in plan_teams(4, 2, seed=0)]
    assert lineup == [("a1", "t1"), ("a2", "t1"), ("a3", "t2"), ("a4", "t2")]


@seeded
@given(st.integers(1, 30), st.integers(1, 30), st.integers())
def test_teams_are_equal_and_every_agent_has_its_own_31_bit_seed(teams, size, seed):
    members = plan_teams(teams * size, size, seed)
    assert list(Counter(member.team for member in members).values()) == [size] * teams
    assert len({member.seed for member in members if 0 <= member.seed < 2**31}) == teams * size


def test_a_seed_fixes_the_plan_and_neighbouring_seeds_share_nothing():
    assert plan_teams(100, 10, 1) == plan_teams(100, 10, 1)
    seeds = {member.seed for seed in range(10) for member in plan_teams(100, 10, seed)}
    assert len(seeds) == 1000


def test_an_uneven_split_suggests_sizes_that_fit():
    with pytest.raises(BadInput) as caught:
        plan_teams(25, 10, 0)
    assert caught.value.cause == "25 agents do not split into teams of 10"
    assert caught.value.fix == "Use --agents 20 or 30, or --team-size 5."


@seeded
@given(st.integers(1, limits.AGENTS), st.integers(1, 2 * limits.AGENTS))
def test_every_suggested_split_is_accepted(agents, size):
    try:
        check_split(agents, size)
    except BadInput as error:
        *counts, other_size = map(int, re.findall(r"\d+", error.fix))
        assert len(plan_teams(agents, other_size, 0)) == agents
        assert all(plan_teams(count, size, 0) for count in counts)
    else:
        assert agents % size == 0


def test_too_many_agents_are_refused():
    with pytest.raises(BadInput, match="at most 1,000 agents"):
        plan_teams(limits.AGENTS + 1, 1, 0)
