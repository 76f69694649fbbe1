"""An agent's past, as read back from a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from pat_tui.domain.inference.chat import Message, Reply, ToolCall
from pat_tui.domain.verdict import Verdict


@dataclass(frozen=True)
class PastCall:
    """`result` is None while the call runs, or if it was interrupted."""

    turn: int
    call: ToolCall
    result: str | None
    seconds: float


@dataclass(frozen=True)
class PastTurn:
    """`notes` are what pat told the agent after this turn."""

    number: int
    at: float
    reply: Reply
    calls: Sequence[PastCall]
    notes: Sequence[Message]


@dataclass(frozen=True)
class PastSubmission:
    agent: str
    number: int
    team: str
    turn: int
    automatic: bool
    digest: str
    fault: str = ""
    verdict: Verdict | None = None


@dataclass(frozen=True)
class SavedContext:
    """A context: the opening, the `preface` (a summary, and notes), then the turns kept.

    `recalled` are the last calls that compaction dropped.
    """

    opening: Sequence[Message] = ()
    preface: Sequence[Message] = ()
    recalled: Sequence[PastCall] = ()
    turns: Sequence[PastTurn] = ()
    count: int = 0
    just_compacted: bool = False
