from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.budget import Budget, Spent
from pat_tui.domain.experiment.rules import Round, Rules, has_reached, parse_keep, settled


@pytest.mark.parametrize("text", ["6@10%,2@25.5%", " 6 @ 10 % ; 2@25.5%, ", "6@10%+2@25.5%"])
def test_rounds_are_read_as_people_type_them_and_written_back(text):
    assert parse_keep(text) == (Round(6, 0.1), Round(2, 0.255))
    assert str(Rules(parse_keep(text), refill=True)) == "--keep 6@10%,2@25.5% --refill"


@pytest.mark.parametrize(
    "text", ["", "6", "6@10", "0@10%", "2@0%", "2@100%", "3@20%,2@20%", "x@1%"]
)
def test_bad_rounds_are_refused(text):
    with pytest.raises(ValueError, match=r"%|round"):
        parse_keep(text)


def test_each_round_must_stop_a_team():
    Rules(parse_keep("2@10%,2@50%"), refill=True).check(teams=3)
    with pytest.raises(BadInput, match="2@50% would stop no team"):
        Rules(parse_keep("2@10%,2@50%")).check(teams=3)
    with pytest.raises(BadInput, match="there is neither"):
        Rules(refill=True).check(teams=3)


def test_a_whole_percent_of_a_hundred_turns_is_reached_on_that_turn():
    for turns in range(1, 100):
        [round_] = parse_keep(f"1@{turns}%")
        used = [Budget(turns=100).share_used(Spent(turns=n)) for n in (turns - 1, turns)]
        assert [has_reached(share, round_.share) for share in used] == [False, True]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(0, 3), min_size=2, max_size=5), st.integers(1, 4))
def test_deciding_early_keeps_the_same_teams_in_any_order_of_arrival(scores, places):
    def rank(team):
        return -scores[team], team

    for order in permutations(range(len(scores))):
        waiting, kept = [], []
        for arrived, team in enumerate(order, start=1):
            waiting = sorted([*waiting, team], key=rank)
            sure, out = settled(waiting, len(order) - arrived, places - len(kept))
            kept += sure
            waiting = [team for team in waiting if team not in sure + out]
        assert (set(kept), waiting) == (set(sorted(order, key=rank)[:places]), [])


def test_the_share_that_rounds_spend():
    assert Rules(parse_keep("6@10%,2@25%,1@50%")).share_spent(30) * 3000 == pytest.approx(490)
