"""The tool that runs a command in the agent's container."""

from typing import Annotated

from pydantic import Field

from pat_tui.agent.protocols import AgentDeps
from pat_tui.agent.tools.tool import FITS_COMMAND_LINE, WELL_FORMED, Tool
from pat_tui.domain import limits
from pat_tui.domain.experiment.tool_result import ToolResult


class RunShell(Tool):
    name = "shell"
    native_only = True
    command: Annotated[str, WELL_FORMED, FITS_COMMAND_LINE]
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    async def run(self, deps: AgentDeps) -> ToolResult:
        timeout = deps.command_timeout(self.timeout or limits.COMMAND_SECONDS)
        result = await deps.shell.run(self.command, timeout, deps.max_output_chars)
        return ToolResult(str(result) or "[No output.]", result.seconds)
