"""The base class of tools, and validators for their text arguments."""

from abc import abstractmethod
from typing import ClassVar

from pydantic import AfterValidator, BaseModel

from pat_tui.agent.protocols import AgentDeps
from pat_tui.domain import limits
from pat_tui.domain.experiment.tool_result import ToolResult
from pat_tui.domain.settings import from_text
from pat_tui.domain.text import well_formed


class BadCall(Exception):
    """A mistake by the model. The message becomes the call's result."""


class Tool(BaseModel):
    """A subclass is a tool, its fields are the arguments, and an instance is one checked call.

    To add a tool, subclass this in a new file, list it in calls.py, and describe it in
    prompts/tools.jinja, where users can replace the description.
    """

    name: ClassVar[str]
    needs_forum: ClassVar[bool] = False
    native_only: ClassVar[bool] = False  # an agent CLI has its own tool for this

    @abstractmethod
    async def run(self, deps: AgentDeps) -> ToolResult:
        """Carries out the call, or raises BadCall."""


def _fits_command_line(text: str) -> str:
    if "\0" in text or len(text.encode()) > limits.COMMAND_BYTES:
        raise ValueError(f"should have no NUL and at most {limits.COMMAND_BYTES:,} bytes")
    return text


WELL_FORMED = from_text(well_formed)
FITS_COMMAND_LINE = AfterValidator(_fits_command_line)
