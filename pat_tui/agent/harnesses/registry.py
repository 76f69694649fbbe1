"""The harnesses that --harness can name."""

from collections.abc import Mapping

from pat_tui.agent.harnesses.cli_agent import CliAgent
from pat_tui.agent.harnesses.codex import Codex
from pat_tui.agent.harnesses.harness import AgentCli, AgentDeps, Harness, Installation
from pat_tui.agent.harnesses.native import NativeAgent
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.spec import RunSpec

_CLIS: Mapping[str, AgentCli] = {"codex": Codex()}


def make_harness(name: str, deps: AgentDeps) -> Harness:
    cli = _cli(name)
    return CliAgent(cli, deps) if cli else NativeAgent(deps)


def installation(name: str) -> Installation | None:
    """None for the native loop."""
    cli = _cli(name)
    return cli.installation() if cli else None


def check_model(spec: RunSpec, *, native_tools: bool) -> None:
    cli, model = _cli(spec.harness), spec.model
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


def _cli(name: str) -> AgentCli | None:
    return None if name == "native" else _CLIS[name]
