"""What pat must know about an agent CLI, such as Codex, in order to use it as a harness."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pat_tui.agent.harnesses.responses import CliRequest
from pat_tui.domain.inference.chat import ToolCall, ToolSpec

CLI_FOLDER = "/opt/harness"


@dataclass(frozen=True)
class Installation:
    """An installed CLI. Each agent's container sees `folder` at CLI_FOLDER, read-only."""

    folder: Path
    version: str


class AgentCli(Protocol):
    """Another project's agent, which runs in the container and speaks the Responses API."""

    name: str
    least_context: int
    shell_tool: ToolSpec  # a minimal form of its own, which pat offers while the CLI cannot start

    def installation(self) -> Installation:
        """Raises BadInput, with the fix, if it is not installed."""

    def command(self, url: str, tokens: int) -> str:
        """A bash command that starts it with a context of `tokens`, reading its task from stdin."""

    def compacts(self, request: CliRequest) -> bool:
        """Whether the request's last message asks for a summary to replace the conversation."""

    def shell_command(self, call: ToolCall) -> str | None:
        """The command, if this is a call of its shell tool."""

    def gist(self, result: str) -> str:
        """A tool's result without the parts that differ each time."""

    def refused(self, result: str) -> bool:
        """Whether the result says that the call was malformed, and did not run."""
