from types import SimpleNamespace

from pat_tui.engine.run.admission import Admission
from pat_tui.serving.scheduling.state import SchedulerState


class SoloCrew:
    held = False

    def __init__(self, count):
        self.teams = [f"t{number}" for number in range(1, count + 1)]
        self.paused, self.admitted, self.looked_at = set(), [], set()

    def team(self, team):
        self.looked_at.add(team)
        recorder = SimpleNamespace(spent=SimpleNamespace(turns=0))
        return [SimpleNamespace(has_work=True, willing=team not in self.paused, recorder=recorder)]

    def admit(self, team):
        self.admitted.append(team)


def test_only_the_head_of_the_queue_is_looked_at_and_paused_teams_keep_their_places():
    crew, state = SoloCrew(1000), SchedulerState()
    state.add_replica(0, slots=1)
    admission = Admission([crew], state)
    crew.paused, crew.looked_at = {"t1", "t3"}, set()
    admission.enough()
    assert crew.looked_at == {"t1", "t2", "t3", "t4"}
    crew.paused.clear()
    admission.enough()
    admission.enough()
    assert crew.admitted == ["t2", "t4", "t1", "t3", "t5", "t6"]
