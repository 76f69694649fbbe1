"""How long a run or a sweep will take, going by the user's earlier runs or by `pat tune`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.budget import Budget
from pat_tui.serving.llamacpp.tunings import latest_tuning
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import all_folders
from pat_tui.store.reader import Reader

_MOST_READ = 50
_FEWEST_TURNS = 20


@dataclass(frozen=True)
class Pace:
    """Generated tokens: by the machine in a second, and by an agent in a turn or a second of work.

    With no `source`, it is a guess, but for `per_second` if it is `tuned`.
    """

    per_second: float
    per_turn: float
    per_working_second: float
    source: Path | None = None
    tuned: bool = False

    def tokens(self, budget: Budget) -> float:
        """That one agent will generate."""
        ends = (
            budget.tokens,
            budget.turns and budget.turns * self.per_turn,
            budget.seconds and budget.seconds * self.per_working_second,
        )
        return min(end for end in ends if end)


GUESS = Pace(per_second=500, per_turn=500, per_working_second=20)


def pace_of(model: str | None) -> Pace:
    """That of the latest run or sweep with the same model, or else of its tuning."""
    name = Path(model or "").name.removesuffix(".gguf").lower()
    for path in islice(all_folders(), _MOST_READ):
        with suppress(PatError):
            if pace := _measured(path, name):
                return pace
    if tuning := latest_tuning(name):
        speed = tuning.tokens_per_second
        return Pace(speed, GUESS.per_turn, speed / tuning.batch, tuned=True)
    return GUESS


def _measured(path: Path, model: str) -> Pace | None:
    tokens = turns = 0
    seconds = working = 0.0
    for reader in _readers(path):
        if model not in ("", Path(reader.spec.model.name).name.lower()):
            return None  # with two models, the time would be partly the other's
        status = reader.status()
        agents = [agent for team in status.teams for agent in team.agents]
        tokens += status.usage.generated_tokens
        turns += sum(agent.turns for agent in agents)
        working += sum(agent.working_seconds for agent in agents)
        seconds = max(seconds, status.seconds)
    if turns < _FEWEST_TURNS or not (tokens and seconds and working):
        return None
    return Pace(tokens / seconds, tokens / turns, tokens / working, path)


def _readers(path: Path) -> Iterator[Reader]:
    for run in ExperimentFolder(path).runs():
        with Reader(run) as reader:
            yield reader
