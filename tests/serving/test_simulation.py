import pytest

from benchmarks.simulation import simulate
from pat_tui.serving.scheduling.board import LEAD


@pytest.mark.parametrize("replicas", [2, 4, 8])
def test_a_hundred_simulated_agents_keep_caches_warm_slots_busy_and_teams_together(replicas):
    result = simulate(replicas, slots=4, fitting=0.25)
    assert result.evaluated_per_new <= 1.15
    assert result.busy >= 0.9
    assert result.lead <= LEAD
