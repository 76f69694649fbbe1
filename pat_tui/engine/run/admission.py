"""Letting a sweep's teams begin: whole, in turn, and only as many as keep the slots busy."""

import asyncio
from collections import deque
from collections.abc import Sequence

from pat_tui.domain.experiment.plan import interleave
from pat_tui.engine.run.agent_runner import AgentRunner
from pat_tui.engine.run.agents import RunAgents
from pat_tui.serving.scheduling.state import SchedulerState

# Agents at work for each slot: enough to cover their tool calls, and the most if those are long.
_USUAL, _MOST = 2, 4
_LOOK_SECONDS = 0.1
_IDLE_LOOKS = 20


class Admission:
    def __init__(self, crews: Sequence[RunAgents], state: SchedulerState) -> None:
        self._state = state
        order = interleave({crew: crew.teams for crew in crews})
        # After a resume, those that had begun finish first.
        order.sort(key=lambda entry: not _has_begun(entry[0].team(entry[1])))
        self._queue = deque(order)

    def everyone(self) -> list[AgentRunner]:
        return self._admit(float("inf"), paused_too=True)

    def enough(self, more: bool = False) -> list[AgentRunner]:
        """Admits the next teams, with one `more` if slots are idle. Returns who will work."""
        slots = self._state.replies
        working = sum(player.phase != "paused" for player in self._state.players.values())
        return self._admit(max(_USUAL * slots - working, more and working < _MOST * slots))

    async def keep_up(self) -> None:
        idle_looks = 0
        while self._queue:
            await asyncio.sleep(_LOOK_SECONDS)
            idle_looks = idle_looks + 1 if self._state.wants_agents else 0
            if self.enough(more=idle_looks >= _IDLE_LOOKS):
                idle_looks = 0

    def _admit(self, wanted: float, *, paused_too: bool = False) -> list[AgentRunner]:
        """A paused team keeps its place in the queue."""
        admitted: list[AgentRunner] = []
        passed = []
        while self._queue and len(admitted) < wanted:
            crew, team = entry = self._queue.popleft()
            if paused_too or _may_begin(crew, team):
                admitted += [member for member in crew.team(team) if member.has_work]
                crew.admit(team)
            else:
                passed.append(entry)
        self._queue.extendleft(reversed(passed))
        return admitted


def _may_begin(crew: RunAgents, team: str) -> bool:
    if crew.held:
        return False
    working = [member for member in crew.team(team) if member.has_work]
    return not working or any(member.willing for member in working)


def _has_begun(members: Sequence[AgentRunner]) -> bool:
    return any(member.recorder.spent.turns for member in members)
