"""All that an agent knows of the world outside its context."""

from collections.abc import Sequence
from typing import Protocol

from pat_tui.domain.experiment.forum import Heading, Post
from pat_tui.domain.experiment.tool_result import ToolResult
from pat_tui.domain.inference.chat import ChatRequest, Message, Reply, ToolCall
from pat_tui.domain.shell import CommandResult
from pat_tui.domain.verdict import Submission


class Model(Protocol):
    async def __call__(self, request: ChatRequest) -> Reply: ...


class Shell(Protocol):
    async def run(
        self, command: str, timeout: float, keep: int, stdin: str = ""
    ) -> CommandResult: ...

    async def write_file(self, path: str, content: str) -> CommandResult: ...

    async def end(self) -> None:
        """The next command gets a new container, with the same workspace."""


class Submitter(Protocol):
    @property
    def best(self) -> Submission | None: ...

    async def submit(self) -> Submission: ...


class Forum(Protocol):
    def __contains__(self, post: int) -> bool: ...

    def post(self, title: str, body: str, reply_to: int | None, score: float | None) -> Post: ...

    def headings(self) -> Sequence[Heading]: ...

    async def read(self, post: int) -> Post: ...


class Recorder(Protocol):
    async def told(self, messages: Sequence[Message]) -> None: ...

    async def compacted(self, first_kept: int, summary: str) -> None: ...

    async def replied(self, reply: Reply, calls: Sequence[ToolCall]) -> None: ...

    async def returned(self, position: int, outcome: ToolResult) -> None: ...
