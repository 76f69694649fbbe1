"""The harnesses that --harness can name."""

from pat_tui.agent.harnesses.cli_agent import CliAgent
from pat_tui.agent.harnesses.cli_protocol import AgentCli, Installation
from pat_tui.agent.harnesses.codex import Codex
from pat_tui.agent.harnesses.native import NativeAgent
from pat_tui.agent.prompting import Prompts
from pat_tui.agent.protocols import AgentDeps
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.spec import RunSpec

_CLIS: dict[str, AgentCli | None] = {"native": None, "codex": Codex()}


def make_harness(deps: AgentDeps, prompts: Prompts) -> NativeAgent:
    cli = _CLIS[deps.spec.harness]
    return CliAgent(cli, deps, prompts) if cli else NativeAgent(deps, prompts)


def installation(harness: str) -> Installation | None:
    """Where the harness's CLI is installed. None for the native harness."""
    cli = _CLIS[harness]
    return cli.installation() if cli else None


def check_model(spec: RunSpec, *, native_tools: bool) -> None:
    """Raises BadInput if the run's harness cannot use its model."""
    cli, model = _CLIS[spec.harness], spec.model
    if cli and not native_tools:
        raise BadInput(
            f"{cli.name} needs a model with tool calls, and the template of {model.name} has none",
            "Choose another --model, or leave out --harness.",
        )
    if cli and model.context < cli.least_context:
        raise BadInput(
            f"{cli.name}'s own instructions fill too much of a {model.context:,}-token context",
            f"Give --context {cli.least_context} or more, or leave out --harness.",
        )
