"""A turn as entries that fold: thinking, speech, each call with its result, and pat's notes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from textual.content import Content

from pat_tui.domain.experiment.history import PastCall, PastTurn
from pat_tui.domain.inference.chat import Message, json_object
from pat_tui.domain.text import one_line, well_formed
from pat_tui.ui.widgets import prose
from pat_tui.ui.widgets.page import Paragraph

_GIST = 300  # characters: more than the widest line
_SPEECH_LINES = 3
_INDENT = Content("  ")
# Codex starts each result so. A folded call shows only its news: a failure, or a job that goes on.
_PREAMBLE = re.compile(
    r"\AChunk ID: .*\nWall time: .*\n(?:Process exited with code 0\n|(Process .*\n))?"
    r"(?:Original token count: .*\n)?Output:\n"
)


@dataclass(frozen=True)
class Speech:
    """What the model said outside its calls. Its first lines show even when it is folded."""

    text: str

    def lines(self, width: int, *, unfolded: bool) -> list[Content]:
        if unfolded:
            return _wrapped(prose.with_code(self.text), width)
        start = self.text[: width * (_SPEECH_LINES + 1)]
        lines = _wrapped(prose.verbatim(start), width)
        if len(lines) <= _SPEECH_LINES and start == self.text:
            return lines
        return [*lines[: _SPEECH_LINES - 1], Content.styled("▸ more", "$quiet")]


@dataclass(frozen=True)
class Aside:
    """The model's thinking, or words that it was given."""

    label: str
    text: str

    def lines(self, width: int, *, unfolded: bool) -> list[Content]:
        if unfolded:
            body = _wrapped(prose.verbatim(self.text, "$quiet"), width - 2)
            return [Content.styled(f"▾ {self.label}", "$accent"), *(_INDENT + row for row in body)]
        return [Content.assemble((f"▸ {self.label} ", "$accent"), (_gist(self.text), "$quiet"))]


@dataclass(frozen=True)
class Call:
    past: PastCall

    def lines(self, width: int, *, unfolded: bool) -> list[Content]:
        call, result = self.past.call, self.past.result
        arguments = json_object(call.arguments)
        head = Content.styled(f"{'▾' if unfolded else '▸'} {_gist(call.name)}", "bold $primary")
        if unfolded:
            given = prose.code(call.arguments) if arguments is None else [*_arguments(arguments)]
            outcome = prose.verbatim("→ " + ("no result" if result is None else result), "$quiet")
            return [head, *(_INDENT + row for row in _wrapped(given + outcome, width - 2))]
        asked = call.arguments if arguments is None else " ".join(map(str, arguments.values()))
        news = "…" if result is None else _gist(_PREAMBLE.sub(r"\1", result)) or "no output"
        answer = Content.styled(f" → {news}", "$quiet")
        # The result gets half of the line, and more if the arguments are short.
        room = width - head.cell_length - min(answer.cell_length, width // 2)
        brief = Content(f" {_gist(asked)}".rstrip()).truncate(max(2, room), ellipsis=True)
        return [head + brief + answer]


Entry = Speech | Aside | Call


def opening_entries(messages: list[Message]) -> list[Entry]:
    return [Aside("system" if m.role == "system" else "task", m.content) for m in messages]


def turn_entries(turn: PastTurn) -> list[Entry]:
    message, entries = turn.reply.message, list[Entry]()
    if message.reasoning.strip():
        entries.append(Aside("thinking", message.reasoning))
    # A model without tool calls of its own replies with its call, as JSON.
    if message.content.strip() and not (turn.calls and json_object(message.content)):
        entries.append(Speech(message.content.strip()))
    entries += map(Call, turn.calls)
    if turn.reply.cut_off:
        entries.append(Aside("cut off", "The reply reached its limit of tokens."))
    entries += (Aside("pat", note.content) for note in turn.notes)
    return entries or [Aside("silent", "The reply was empty.")]


def _arguments(arguments: dict[str, Any]) -> Iterator[Paragraph]:
    suffix = PurePosixPath(str(arguments.get("path", ""))).suffix
    languages = {"command": "bash", "cmd": "bash", "content": suffix.removeprefix(".")}
    for name, value in arguments.items():
        if name in languages:
            yield from prose.code(str(value), languages[name])
        else:
            yield from prose.with_code(f"{name}: {value}")


def _wrapped(paragraphs: list[Paragraph], width: int) -> list[Content]:
    return [row for paragraph in paragraphs for row in paragraph.wrap(width)]


def _gist(text: str) -> str:
    return one_line(well_formed(text[:_GIST]), _GIST)
