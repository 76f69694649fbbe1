"""Errors that are shown to the user. Each names its cause and its fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class PatError(Exception):
    """Something failed. The command prints it without a traceback and exits with `exit_status`."""

    exit_status = 1

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}" if self.fix else self.cause


class BadInput(PatError):
    """An option, name or file that the user gave cannot be used."""

    exit_status = 2


class AgentLost(PatError):
    """One agent cannot go on, through no fault of its own. The rest of the run can."""


class ReplyFailed(AgentLost):
    """The server works, but keeps failing on one agent's request. Another history may pass."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them all."""
    options = list(known)
    if nearest := get_close_matches(word.lower(), options, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from: {', '.join(options)}."
