"""One agent's turns. Only those near the cursor are held, so any length costs the same."""

import asyncio
import sys
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, cast

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content

from pat_tui.store.reader import Reader
from pat_tui.ui.agents.entries import Entry, opening_entries, turn_entries
from pat_tui.ui.agents.table import Presence
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.table import Column, Table

_WHEEL_LINES = 3


class _Place(NamedTuple):
    """Turn 0 is the opening."""

    turn: int
    entry: int = 0
    line: int = 0


# The last line says what the agent is doing. A cursor that stays on it follows the agent.
_END = _Place(sys.maxsize)


@dataclass(frozen=True)
class _Line:
    """`margin` is the turn's number, time and tokens, on its first line only."""

    place: _Place
    text: Content
    margin: tuple[Content | str, ...] = ("", "", "")


@dataclass(frozen=True)
class _Turn:
    entries: list[Entry]
    margin: tuple[Content | str, ...] = ("", "", "")


_TEXT: Column[_Line] = Column("", 10, lambda line, _: line.text, grows=True)
_COLUMNS: list[Column[_Line]] = [
    Column("turn", 5, lambda line, _: line.margin[0], right=True),
    Column("time", cells.CLOCK_WIDTH, lambda line, _: line.margin[1], needs=100),
    Column("tokens", 6, lambda line, _: line.margin[2], right=True, needs=100),
    _TEXT,
]


class Transcript(Table[_Line]):
    # A bar would show the place among the turns held, which means nothing.
    DEFAULT_CSS = "Transcript { scrollbar-size-vertical: 0; }"

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,space", "choose", "Unfold")]

    def __init__(self, reader: Reader) -> None:
        super().__init__(_COLUMNS, key=lambda line: line.place)
        self._reader = reader
        self._agent = ""
        self._width = 0
        self._turns: dict[int, _Turn] = {}
        self._lines: dict[int, list[_Line]] = {}
        self._unfolded: set[_Place] = set()
        self._newest = 0  # the one turn read that can still gain results and notes

    async def show(self, presence: Presence) -> None:
        agent, count = presence.agent.id, presence.agent.turns
        if agent != self._agent:
            self._agent, self.held, self._newest = agent, _END, 0
            self._turns, self._lines, self._unfolded = {}, {}, set()
        place = self._place
        centre, reach = min(place.turn, count), self.screen.size.height
        span = range(max(0, centre - reach), min(count, centre + reach) + 1)
        wanted = [number for number in span if number not in self._turns or number >= self._newest]
        read = await asyncio.to_thread(self._read, agent, wanted) if wanted else {}
        if self._place.turn != place.turn:
            return  # the cursor has moved on, and so asked again
        self._newest = count
        before, self._turns = self._turns, {n: read.get(n) or self._turns[n] for n in span}
        self._lines = {n: old for n, old in self._lines.items() if self._turns.get(n) == before[n]}
        self._lay_out([_Line(_END, _now(presence))] if count in span else [])
        where = "following" if place == _END else f"turn {centre:,} of {count:,}"
        self.label(f"Transcript of {agent}", where)

    def action_choose(self) -> None:
        entry = self._place._replace(line=0)
        if entry.turn in self._turns:
            self.select(entry)
            self._unfolded ^= {entry}
            del self._lines[entry.turn]
            self._lay_out()
            length = sum(line.place[:2] == entry[:2] for line in self.rows)
            top = max(self.scroll_offset.y, self.cursor + min(length, self.page) - self.page)
            self.scroll_to(y=top, animate=False, force=True)

    def action_scroll_home(self) -> None:
        self.select(_Place(0))
        self.post_message(self.Moved(self))

    def action_scroll_end(self) -> None:
        self.select(_END)
        self.post_message(self.Moved(self))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.prevent_default()
        self.move_to(min(self.cursor, self.scroll_offset.y) - _WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.prevent_default()
        self.move_to(max(self.cursor, self.scroll_offset.y + self.page - 1) + _WHEEL_LINES)

    def on_resize(self) -> None:
        if self.rows and self.width_of(_TEXT) != self._width:
            self.select(self._place._replace(line=0))
            self._lines = {}
            self._lay_out()

    @property
    def _place(self) -> _Place:
        return cast(_Place, self.held or _END)

    def _read(self, agent: str, numbers: list[int]) -> dict[int, _Turn]:
        turns = {
            turn.number: _Turn(
                turn_entries(turn),
                (
                    cells.quiet(str(turn.number)),
                    cells.clock(turn.at),
                    cells.quiet(cells.count(turn.reply.usage.generated_tokens)),
                ),
            )
            for turn in self._reader.turns(agent, numbers[0], numbers[-1])
        }
        if numbers[0] == 0:
            turns[0] = _Turn(opening_entries(self._reader.opening(agent)))
        return turns

    def _lay_out(self, ending: list[_Line] | None = None) -> None:
        """Keeps the cursor at its height on the screen, though turns come and go above it."""
        if ending is None:
            ending = [line for line in self.rows[-1:] if line.place == _END]
        self._width = self.width_of(_TEXT)
        for number in self._turns.keys() - self._lines.keys():
            self._lines[number] = self._turn_lines(number)
        height = self.cursor - self.scroll_offset.y
        self.set_rows([line for number in self._turns for line in self._lines[number]] + ending)
        top = self.max_scroll_y if self._place == _END else self.cursor - height
        self.scroll_to(y=top, animate=False, force=True)

    def _turn_lines(self, number: int) -> list[_Line]:
        turn, lines = self._turns[number], list[_Line]()
        for index, entry in enumerate(turn.entries):
            texts = entry.lines(self._width, unfolded=_Place(number, index) in self._unfolded)
            lines += (_Line(_Place(number, index, n), text) for n, text in enumerate(texts))
        return [_Line(line.place, line.text, turn.margin) for line in lines[:1]] + lines[1:]


def _now(presence: Presence) -> Content:
    if not presence.awaits:
        return cells.state(presence.agent.state)
    return Content.styled(f"… waiting for {presence.awaits}", "italic $success")
