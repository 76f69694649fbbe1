import pytest

from benchmarks.simulation import COMMANDS, Case, simulate
from pat_tui.serving.scheduling.state import LEAD

AS_LONG, _, SOME_LONG = COMMANDS


@pytest.mark.parametrize(
    "case", [Case(4, 4, 0.25), Case(2, 16, 0.25, SOME_LONG), Case(1, 32, 0.25, AS_LONG)], ids=str
)
def test_a_hundred_simulated_agents_keep_caches_warm_slots_busy_and_teams_together(case):
    result = simulate(case)
    assert result.evaluated_per_new <= 1.15
    assert result.use.busy >= 0.92
    assert result.use.passed <= 2 * LEAD
