"""What a harness and its tools are given to work with. The engine implements the Protocols."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pat_tui.domain import limits
from pat_tui.domain.experiment.budget import Budget, Spent
from pat_tui.domain.experiment.forum import Heading, Post
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.status import MemberState
from pat_tui.domain.experiment.tool_result import ToolResult
from pat_tui.domain.inference.chat import ChatRequest, Message, Reply, ToolCall
from pat_tui.domain.shell import CommandResult
from pat_tui.domain.verdict import Submission


class Model(Protocol):
    async def reply(self, agent: str, request: ChatRequest) -> Reply: ...


class Shell(Protocol):
    async def run(
        self, command: str, timeout: float, keep: int, stdin: str = ""
    ) -> CommandResult: ...

    async def write_file(self, path: str, content: str) -> CommandResult: ...

    async def end(self) -> None:
        """Ends the container. The next command gets a new one, with the same workspace."""


class Submitter(Protocol):
    best: Submission | None

    async def submit(self) -> Submission: ...


class Forum(Protocol):
    def has_post(self, team: str, number: int) -> bool: ...

    def post(
        self, team: str, author: str, title: str, body: str, to: int | None, score: float | None
    ) -> Post:
        """Adds a post, which may be a reply `to` the post with that number."""

    def headings(self, team: str, agent: str) -> Sequence[Heading]: ...

    async def read(self, team: str, agent: str, number: int) -> Post: ...


class TurnWriter(Protocol):
    async def messages(self, agent: str, after_turn: int, messages: Sequence[Message]) -> None: ...

    async def compaction(
        self, agent: str, after_turn: int, first_kept: int, summary: str
    ) -> None: ...

    async def turn(
        self, agent: str, team: str, number: int, reply: Reply, calls: Sequence[ToolCall]
    ) -> None: ...

    async def result(self, agent: str, turn: int, position: int, result: ToolResult) -> None: ...


@dataclass
class LiveAgent:
    """An agent's current standing. Its harness adds to `spent`, and its runner sets the rest."""

    id: str
    seed: int
    team: str
    budget: Budget
    spent: Spent
    state: MemberState = "running"
    closed: bool = False  # once a stop has taken effect

    @property
    def left(self) -> Budget:
        return self.budget.less(self.spent)


@dataclass(frozen=True)
class AgentDeps:
    agent: LiveAgent
    spec: RunSpec
    model: Model
    shell: Shell
    submissions: Submitter
    forum: Forum
    writer: TurnWriter

    @property
    def max_result_chars(self) -> int:
        """How much of the context one tool result may take."""
        return self.spec.model.context // 2

    @property
    def max_output_chars(self) -> int:
        """How much of a program's output the agent is shown."""
        return min(self.max_result_chars, limits.SHOWN_OUTPUT)

    def command_timeout(self, wanted: float) -> float:
        """`wanted` seconds, cut to the fixed limit and to the agent's remaining working time."""
        timeout, left = min(wanted, limits.COMMAND_SECONDS_MOST), self.agent.left.seconds
        return timeout if left is None else min(timeout, max(1.0, left))
