import pytest

from pat_tui.domain.experiment.status import agent_state, team_state


@pytest.mark.parametrize(
    ("stored", "run", "shown"),
    [
        ("running", "running", "running"),
        ("running", "interrupted", "stopped"),
        ("running", "failed", "lost"),
        ("finished", "failed", "finished"),
    ],
)
def test_no_agent_runs_once_its_engine_is_gone(stored, run, shown):
    assert agent_state(stored, run) == shown


@pytest.mark.parametrize(
    ("members", "state"),
    [
        (["finished", "finished"], "finished"),
        (["finished", "stopped"], "stopped"),
        (["finished", "stopped", "lost"], "lost"),
        (["lost", "running"], "running"),
    ],
)
def test_a_team_is_finished_only_if_every_member_is(members, state):
    assert team_state(members) == state
