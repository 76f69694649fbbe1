"""How long a run or a sweep will take, going by the user's earlier runs or by `pat tune`."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.budget import Budget
from pat_tui.serving.llamacpp.tunings import latest_tuning
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import all_folders

_MOST_RUNS_READ = 50
_FEWEST_TURNS = 20


@dataclass(frozen=True)
class TokenRates:
    """Tokens generated: by the whole machine in a second, and by one agent in a turn or a second.

    `source` is the run that they were measured in. With no source they are guesses, except that
    `per_second` comes from `pat tune` if `tuned` is set.
    """

    per_second: float
    per_turn: float
    per_working_second: float
    source: Path | None = None
    tuned: bool = False

    def tokens(self, budget: Budget) -> float:
        """How many tokens one agent will generate before its budget ends."""
        by_turns = budget.turns and budget.turns * self.per_turn
        by_time = budget.seconds and budget.seconds * self.per_working_second
        return min(tokens for tokens in (budget.tokens, by_turns, by_time) if tokens)


GUESS = TokenRates(per_second=500, per_turn=500, per_working_second=20)


def token_rates(model: str | None) -> TokenRates:
    """The rates of the latest run or sweep with the same model, or else of its tuning."""
    name = Path(model or "").name.removesuffix(".gguf").lower()
    for path in all_folders()[:_MOST_RUNS_READ]:
        with suppress(PatError):
            if rates := _measured(ExperimentFolder(path), name):
                return rates
    if tuning := latest_tuning(name):
        speed = tuning.tokens_per_second
        return TokenRates(speed, GUESS.per_turn, speed / tuning.batch, tuned=True)
    return GUESS


def _measured(folder: ExperimentFolder, model: str) -> TokenRates | None:
    models = {Path(cell.spec.model.name).name.lower() for cell in folder.plan().own_cells}
    if model and models != {model}:
        return None  # with two models, the time would be partly the other's
    status = folder.status()
    agents = [agent for cell in status.cells for team in cell.teams for agent in team.agents]
    tokens, turns = status.usage.generated_tokens, sum(agent.turns for agent in agents)
    working = sum(agent.working_seconds for agent in agents)
    if turns < _FEWEST_TURNS or not (tokens and status.seconds and working):
        return None
    return TokenRates(tokens / status.seconds, tokens / turns, tokens / working, folder.path)
