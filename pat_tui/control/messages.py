"""The control socket's messages: one line of JSON each way."""

from typing import Literal
from uuid import uuid4

from pydantic import Field

from pat_tui.domain.settings import Settings


class Command(Settings):
    """With no `target` it is for the whole run. Sending the same `key` again does nothing more."""

    action: Literal["stop"]
    target: str | None = None
    key: str = Field(default_factory=lambda: uuid4().hex)


class Answer(Settings):
    accepted: bool
    text: str
    fix: str = ""
