"""An agent's turns, submissions and context, as read back from a stored run."""

from collections.abc import Sequence
from dataclasses import dataclass

from pat_tui.domain.inference.chat import Message, Reply, ToolCall
from pat_tui.domain.verdict import Verdict


@dataclass(frozen=True)
class PastCall:
    turn: int
    call: ToolCall
    result: str | None  # None while the call runs, or if it was interrupted
    seconds: float


@dataclass(frozen=True)
class PastTurn:
    number: int
    at: float
    reply: Reply
    calls: Sequence[PastCall]
    notes: Sequence[Message]  # what pat told the agent after this turn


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
    team_number: int = 0  # the store gives it one


@dataclass(frozen=True)
class TeamSubmission:
    """A submission as agents know it: by `team_number`. Its folder is named for `number`.

    `owner` is the member whose own it is. In a fork, that is the copy of the `agent` who made it.
    """

    team: str
    team_number: int
    agent: str
    number: int
    owner: str | None
    has_files: bool
    score: float | None = None


@dataclass(frozen=True)
class SavedContext:
    """What an agent's context is rebuilt from: the opening, the preface, then the turns."""

    opening: Sequence[Message] = ()
    preface: Sequence[Message] = ()  # a summary of dropped turns, and pat's notes
    recalled: Sequence[PastCall] = ()  # the last calls that compaction dropped
    turns: Sequence[PastTurn] = ()
    compacted_after: int = 0  # the turn that the last compaction followed
    notes: str = ""  # the agent's own
