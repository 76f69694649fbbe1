"""How far the teams have come, and what the agents, the machine and the engine are doing now."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from pat_tui.domain.machine import Gpu, MachineSample, ServingSample
from pat_tui.store.queries.base import Queries

_parse_gpus = TypeAdapter(tuple[Gpu, ...]).validate_json
_parse_serving = TypeAdapter(ServingSample).validate_json

_SCORES = """
SELECT v.id, s.team, s.tokens, v.score FROM verdicts v
JOIN submissions s ON s.agent = v.agent AND s.number = v.submission
WHERE v.id > ? AND v.status = 'valid' ORDER BY v.id
"""
_STEPS = """
SELECT t.agent,
       (SELECT name FROM calls WHERE agent = t.agent AND turn = t.turns AND ended_at IS NULL
        ORDER BY position LIMIT 1),
       max((SELECT max(at) FROM engines),
           coalesce((SELECT at FROM turns WHERE agent = t.agent AND number = t.turns), 0),
           coalesce((SELECT max(ended_at) FROM calls WHERE agent = t.agent AND turn = t.turns), 0),
           coalesce((SELECT at FROM states WHERE agent = t.agent ORDER BY id DESC LIMIT 1), 0))
FROM totals t
"""
_SAMPLES = """
SELECT cpu_percent, memory_used, memory_total, gpus, serving, at FROM machine_samples
ORDER BY id DESC LIMIT ?
"""
_STOP_ORDERED = """
SELECT 1 FROM commands
WHERE action = 'stop' AND target IS NULL AND at >= (SELECT max(at) FROM engines) LIMIT 1
"""


@dataclass(frozen=True)
class Score:
    """A valid verdict. `tokens` is what the whole team had generated when it was submitted."""

    id: int
    team: str
    tokens: int
    score: float


@dataclass(frozen=True)
class Step:
    """What an agent is doing, and since when. `tool` names the call that has not returned yet."""

    tool: str | None
    since: float


class ProgressQueries(Queries):
    def scores(self, after: int = 0) -> list[Score]:
        """The scores with an id above `after`, in order."""
        return [Score(*row) for row in self._rows(_SCORES, after)]

    def team_tokens(self) -> dict[str, int]:
        """The tokens generated in each team, including by agents that have since left it."""
        return dict(self._rows("SELECT id, tokens FROM teams"))

    def steps(self) -> dict[str, Step]:
        return {agent: Step(tool, since or 0.0) for agent, tool, since in self._rows(_STEPS)}

    def generating(self) -> set[str]:
        """The agents that the model was answering at the engine's last sample."""
        return set(self._pending_tokens())

    def machine(self, count: int = 1, after: float = 0.0) -> list[MachineSample]:
        """Those of the newest `count` samples that are later than `after`, oldest first."""
        return [
            MachineSample(cpu, used, total, _parse_gpus(gpus), _parse_serving(serving), at)
            for cpu, used, total, gpus, serving, at in reversed(self._rows(_SAMPLES, count))
            if at > after
        ]

    def stopping(self) -> bool:
        """Whether the engine has been told to stop, and is still cleaning up."""
        return bool(self._rows(_STOP_ORDERED)) and self.run.has_engine()

    def socket(self) -> Path | None:
        """The control socket of the live engine, if there is one."""
        if not self.run.has_engine():
            return None
        rows = self._rows("SELECT socket, outcome FROM engines ORDER BY id DESC LIMIT 1")
        return next((Path(socket) for socket, outcome in rows if outcome is None), None)

    def _pending_tokens(self) -> dict[str, int]:
        """The tokens so far of each reply that was under way at the last sample, by agent."""
        rows = self._rows("SELECT agents FROM generating")
        agents = json.loads(rows[0][0]) if rows else {}
        return agents if isinstance(agents, dict) else dict.fromkeys(agents, 0)  # old runs: a list
