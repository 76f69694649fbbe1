"""An agent's conversation, kept within the model's context."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pat_tui.domain.inference.chat import Message, Usage
from pat_tui.domain.text import cut_middle

_FRAMING = 24  # characters' worth of tokens that a template puts around a message
_KEPT = 0.4  # of the room beside the opening, so that compactions are far apart
_NEWEST = 0.7  # for the newest turn alone, whose results the model has yet to see
_RECALLED = 0.15
_SHORTEST = 200  # characters to which a message may be cut
_MOST_RECALLED = 200


@dataclass(frozen=True)
class Turn:
    """`gist` is a line for each call, which outlasts the messages."""

    number: int
    messages: list[Message]
    gist: Sequence[str]


class Context:
    """Compacts by rule, not by asking the model: that costs no budget and cannot fail."""

    def __init__(
        self,
        tokens: int,
        opening: Sequence[Message],
        preface: Sequence[Message] = (),
        recalled: Sequence[str] = (),
    ) -> None:
        self._tokens = tokens
        self._opening = tuple(opening)
        self._preface = list(preface)
        self._turns: deque[Turn] = deque()
        self._recalled = deque(recalled, maxlen=_MOST_RECALLED)
        self._length = _length([*opening, *preface])
        # Set by the server's count at each reply: the tokens in the first `length` characters.
        self._counted_length = self._counted_tokens = 0

    @property
    def messages(self) -> list[Message]:
        turns = (message for turn in self._turns for message in turn.messages)
        return [*self._opening, *self._preface, *turns]

    @property
    def full(self) -> bool:
        uncounted = self._length - self._counted_length
        return bool(self._turns) and self._counted_tokens + uncounted / 2 > self._tokens

    @property
    def bare(self) -> bool:
        """Whether there is nothing left to drop."""
        return not self._turns and not self._recalled

    def add(self, turn: Turn, usage: Usage) -> None:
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

    def compact(self, summarise: Callable[[Sequence[str]], str]) -> tuple[int | None, str]:
        """Always frees some room. Returns the first turn kept, and the summary."""
        density = max(0.25, self._counted_tokens / max(1, self._counted_length))
        opening = _length(self._opening)
        room = max(0, min(self._tokens / density, self._length) - opening)
        kept = sum(_length(turn.messages) for turn in self._turns)
        while self._turns and kept > _KEPT * room:
            dropped = self._turns.popleft()
            kept -= _length(dropped.messages)
            if not self._turns and (fitted := _fitted(dropped.messages, _NEWEST * room)):
                self._turns.append(replace(dropped, messages=fitted))
                kept = _length(fitted)
                break
            self._recalled.extend(dropped.gist)
        while sum(map(len, self._recalled)) > _RECALLED * room:
            self._recalled.popleft()
        summary = summarise(self._recalled)
        self._preface = [Message("user", summary)]
        self._length = self._counted_length = opening + _length(self._preface) + kept
        self._counted_tokens = int(self._length * density)
        return self._turns[0].number if self._turns else None, summary


def _fitted(messages: list[Message], most: float) -> list[Message]:
    """Without reasoning and with long texts cut, as far as need be. Empty if that cannot do."""
    if _length(messages) <= most:
        return messages
    longest = max(message.length for message in messages)
    while longest >= _SHORTEST:
        cut = [replace(m, reasoning="", content=cut_middle(m.content, longest)) for m in messages]
        if _length(cut) <= most:
            return cut
        longest = longest * 3 // 4
    return []


def _length(messages: Sequence[Message]) -> int:
    return sum(message.length + _FRAMING for message in messages)
