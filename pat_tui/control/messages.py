"""The control socket's messages: a Command as one line of JSON, and an Answer as another."""

from pat_tui.domain.settings import Settings

LONGEST = 2**20  # bytes: room for the longest post with every character escaped


class Answer(Settings):
    accepted: bool
    text: str
    fix: str = ""
