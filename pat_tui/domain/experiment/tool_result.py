"""A tool call's result, and any effect that must be stored in the same transaction."""

from dataclasses import dataclass

from pat_tui.domain.experiment.forum import Post, Read
from pat_tui.domain.verdict import Submission

Effect = Post | Read | Submission


@dataclass(frozen=True)
class ToolResult:
    text: str
    seconds: float = 0.0
    effect: Effect | None = None
