"""What the engine asks of the program that drives an agent, and what it gives that program."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pat_tui.agent.harnesses.responses import Request
from pat_tui.agent.prompting import Prompts
from pat_tui.agent.protocols import Model, Recorder
from pat_tui.agent.tools.toolbox import Toolbox
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.experiment.history import SavedContext
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.chat import Message, ToolCall, ToolSpec

CLI_FOLDER = "/opt/harness"


@dataclass(frozen=True)
class AgentDeps:
    model: Model
    toolbox: Toolbox
    recorder: Recorder
    prompts: Prompts
    spec: ModelSpec
    seed: int


class Harness(Protocol):
    """The engine steers between turns, so no harness need know of pauses, moves or stops."""

    async def begin(self, memory: SavedContext) -> None:
        """Takes up where `memory` ends."""

    def hear(self, note: Message) -> None:
        """Takes in a note that is already stored."""

    async def take_turn(self, left: Budget) -> None:
        """Stores at most one reply, and the results of its calls."""


@dataclass(frozen=True)
class Installation:
    """Each agent's container sees `folder` at CLI_FOLDER, read-only."""

    folder: Path
    version: str


class AgentCli(Protocol):
    """Another project's agent, which runs in the container and speaks the Responses API.

    `shell_tool` is the least of its shell tool, which pat offers while the CLI cannot start.
    """

    name: str
    least_context: int
    shell_tool: ToolSpec

    def installation(self) -> Installation:
        """Raises BadInput, with the fix, if there is none."""

    def command(self, url: str, tokens: int) -> str:
        """For bash. It reads the task from standard input, and keeps its context to `tokens`."""

    def compacts(self, request: Request) -> bool:
        """Whether the request's last message asks for a summary to replace the conversation."""

    def shell_command(self, call: ToolCall) -> str | None:
        """The command, if this is a call of its shell tool."""
