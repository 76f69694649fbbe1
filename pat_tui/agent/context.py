"""The messages that an agent's model is sent, and compacting them to fit its context."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from pat_tui.agent.status_line import without_status
from pat_tui.domain.inference.chat import Message, ToolCall, Usage
from pat_tui.domain.text import cut_middle, one_line

_FRAMING_CHARS = 24  # about what a chat template adds around a message
# Shares of the space beside the opening that a compaction leaves to:
_KEPT_SHARE = 0.4  # recent turns. It is small, so that compactions are far apart.
_NEWEST_SHARE = 0.7  # the newest turn if it is kept alone, as the model has not seen its results
_RECALLED_SHARE = 0.15  # the one-line summaries of dropped calls
# The context is nearly full when the space left is less than the largest of its latest turns.
_LATEST_TURNS = 8
_MARGIN_SHARES = (0.1, 1 / 3)  # the least and the most that this margin may be
_MIN_MESSAGE_CHARS = 200
_MAX_RECALLED = 200


@dataclass(frozen=True)
class Turn:
    """A reply and its results. `call_lines` replace them once the turn is dropped."""

    number: int
    messages: list[Message]
    call_lines: Sequence[str]


class Context:
    """The opening (system prompt and task), a preface (a summary, or early notes), then turns.

    It compacts by rule instead of asking the model, which costs no budget and cannot fail.
    """

    def __init__(
        self,
        max_tokens: int,
        opening: Sequence[Message],
        preface: Sequence[Message] = (),
        recalled: Sequence[str] = (),
    ) -> None:
        self.opening = tuple(opening)
        self._max_tokens = max_tokens
        self._preface = list(preface)
        self._turns: deque[Turn] = deque()
        self._recalled = deque(recalled, maxlen=_MAX_RECALLED)
        self._length = _length([*opening, *preface])
        # At the last reply, the server counted this many tokens in this many characters.
        self._counted_tokens = self._counted_length = 0

    @property
    def messages(self) -> list[Message]:
        turns = (message for turn in self._turns for message in turn.messages)
        return [*self.opening, *self._preface, *turns]

    @property
    def full(self) -> bool:
        return bool(self._turns) and self._tokens > self._max_tokens

    @property
    def nearly_full(self) -> bool:
        if not self._turns:
            return False
        latest = islice(reversed(self._turns), _LATEST_TURNS)
        largest = max(_length(turn.messages) for turn in latest) * self._tokens_per_char
        space = self._max_tokens - _length(self.opening) * self._tokens_per_char
        least, most = (share * space for share in _MARGIN_SHARES)
        return self._tokens + min(max(largest, least), most) > self._max_tokens

    @property
    def _tokens(self) -> float:
        """An estimate that is rather too high than too low."""
        return self._counted_tokens + (self._length - self._counted_length) / 2

    @property
    def _tokens_per_char(self) -> float:
        return max(0.25, self._counted_tokens / max(1, self._counted_length))

    @property
    def can_shrink(self) -> bool:
        return bool(self._turns or self._recalled)

    def add_turn(self, turn: Turn, usage: Usage) -> None:
        self._counted_length = self._length + _length(turn.messages[:1])
        self._counted_tokens = usage.prompt_tokens + usage.generated_tokens
        self._length += _length(turn.messages)
        self._turns.append(turn)

    def add_note(self, note: Message) -> None:
        self._length += _length([note])
        if self._turns:
            self._turns[-1].messages.append(note)
        else:
            self._preface.append(Message("user", note.content))

    def drop_turns(self) -> None:
        """Leaves only their one-line summaries. `compact` must follow."""
        while self._turns:
            self._recalled.extend(self._turns.popleft().call_lines)

    def compact(self, summarise: Callable[[Sequence[str]], str]) -> tuple[int | None, str]:
        """Drops old turns, always freeing some space. Returns the first kept, and the summary."""
        tokens_per_char, opening = self._tokens_per_char, _length(self.opening)
        fixed = opening + len(summarise(()))  # the agent's notes are never cut
        space = max(0, min(self._max_tokens / tokens_per_char, self._length) - fixed)
        kept = sum(_length(turn.messages) for turn in self._turns)
        while self._turns and kept > _KEPT_SHARE * space:
            dropped = self._turns.popleft()
            kept -= _length(dropped.messages)
            if not self._turns and (short := _shorten(dropped.messages, _NEWEST_SHARE * space)):
                self._turns.append(replace(dropped, messages=short))
                kept = _length(short)
                break
            self._recalled.extend(dropped.call_lines)
        while sum(map(len, self._recalled)) > _RECALLED_SHARE * space:
            self._recalled.popleft()
        summary = summarise(self._recalled)
        self._preface = [Message("user", summary)]
        self._length = self._counted_length = opening + _length(self._preface) + kept
        self._counted_tokens = int(self._length * tokens_per_char)
        return self._turns[0].number if self._turns else None, summary


def call_line(turn: int, call: ToolCall, result: str) -> str:
    """A one-line summary of a call and its result."""
    made = one_line(f"{call.name} {call.arguments[:400]}", 160)
    return f"Turn {turn}: {made} -> {one_line(without_status(result)[:400], 160)}"


def _shorten(messages: list[Message], max_length: float) -> list[Message]:
    """Drops reasoning and cuts long texts until the messages fit. Empty if they never do."""
    if _length(messages) <= max_length:
        return messages
    longest = max(message.length for message in messages)
    while longest >= _MIN_MESSAGE_CHARS:
        cut = [replace(m, reasoning="", content=cut_middle(m.content, longest)) for m in messages]
        if _length(cut) <= max_length:
            return cut
        longest = longest * 3 // 4
    return []


def _length(messages: Sequence[Message]) -> int:
    return sum(message.length + _FRAMING_CHARS for message in messages)
