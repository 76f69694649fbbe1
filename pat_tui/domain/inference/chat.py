"""What an agent and a model say to each other."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.nesting import parse_json

JsonSchema = Mapping[str, object]
# Where a turn's context came from. It was `missed` if it was loaded, but the server did not use it.
CacheSource = Literal["slot", "memory", "disk", "opening", "cold", "missed"]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: JsonSchema


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is the model's own text, which may not be valid JSON."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Message:
    """A `note` is pat's own word to the agent. Each server gets it in the role that suits it."""

    role: Literal["system", "user", "assistant", "tool", "note"]
    content: str
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""

    @property
    def length(self) -> int:
        calls = sum(len(call.name) + len(call.arguments) for call in self.calls)
        return len(self.content) + len(self.reasoning) + calls


@dataclass(frozen=True)
class ChatRequest:
    """With no `model`, it has the name and the sampling that its pool was opened with.

    `on_tokens` hears about how many tokens the present attempt has streamed, and 0 when it ends.
    """

    messages: Sequence[Message]
    max_tokens: int
    seed: int
    tools: Sequence[ToolSpec] = ()
    schema: JsonSchema | None = None
    model: ModelSpec | None = None
    on_tokens: Callable[[int], None] | None = field(default=None, compare=False)

    def added_since(self, earlier: "ChatRequest") -> Sequence[Message] | None:
        """None unless this request continues that one."""
        count = len(earlier.messages)
        same = self.tools == earlier.tools and list(self.messages[:count]) == list(earlier.messages)
        return self.messages[count:] if same else None


@dataclass(frozen=True)
class Usage:
    """`prompt_tokens` includes `cached_tokens`."""

    prompt_tokens: int = 0
    cached_tokens: int = 0
    generated_tokens: int = 0

    @property
    def cached_share(self) -> float:
        return self.cached_tokens / max(1, self.prompt_tokens)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.cached_tokens + other.cached_tokens,
            self.generated_tokens + other.generated_tokens,
        )


@dataclass(frozen=True)
class ServingStats:
    """How a reply was served. `replica_seconds` is its even share of its replica's busy time."""

    replica: int = 1
    waited: float = 0.0
    replica_seconds: float = 0.0
    gpu_seconds: float = 0.0
    cache: CacheSource | None = None


@dataclass(frozen=True)
class Reply:
    """`seconds` is the model's work on this reply, without waits and failed attempts."""

    message: Message
    cut_off: bool
    usage: Usage
    seconds: float
    usage_estimated: bool = False
    service: ServingStats = ServingStats()


# Wraps each attempt at a reply, once it has its slot. It is given the function that sends it.
BillingHook = Callable[[Callable[[], Awaitable[Reply]]], Awaitable[Reply]]


async def unmetered(send: Callable[[], Awaitable[Reply]]) -> Reply:
    return await send()


class ContextOverflow(Exception):
    """The server refused a prompt as longer than its context."""


class TurnWithdrawn(Exception):
    """An order, a hold or the cap came while the agent waited for its turn. Nothing was spent."""


def json_object(text: str) -> dict[str, Any] | None:
    """What a model wrote, if it is an object that can be written out again as JSON."""
    try:
        value = parse_json(text, parse_constant=_finite, parse_float=_finite)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
