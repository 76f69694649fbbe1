"""How many tokens of a KV pool a request will take, before a server has counted them."""

import math
from collections import deque

from pat_tui.domain.inference.chat import ChatRequest, Reply

_TOKENS_PER_CHARACTER = 1 / 3  # until a prompt has been counted
_FRAMING = 24  # characters' worth of tokens that a template puts around a message
_FIRST_DIVISOR = 4  # before any reply has ended, each is expected to take a quarter of its cap
_REPLIES_KEPT = 200
_QUANTILE = 0.9  # the share of replies that end within the room that is reserved at their start
_REACTION_SECONDS = 3.0  # in which pat should notice that a reply has grown, and make room
_MIN_MARGIN = 64
_MIN_SECONDS = 0.25  # tokens arrive in bursts, so a shorter time gives no speed


class PromptSizes:
    """Estimates a prompt's tokens from its length, at the rate of the agent's last prompt."""

    def __init__(self) -> None:
        self._density: dict[str, float] = {}
        self._latest = _TOKENS_PER_CHARACTER

    def estimate(self, agent: str, request: ChatRequest) -> int:
        return math.ceil(_characters(request) * self._density.get(agent, self._latest))

    def record(self, agent: str, request: ChatRequest, tokens: int) -> None:
        self._density[agent] = self._latest = tokens / _characters(request)

    def forget(self, agent: str) -> None:
        self._density.pop(agent, None)


class ReplyLengths:
    """Predicts replies' lengths. Reserving each one's cap would leave a third of a pool idle."""

    def __init__(self) -> None:
        self._lengths: deque[int] = deque(maxlen=_REPLIES_KEPT)
        self._margin = _MIN_MARGIN

    def room(self, cap: int) -> int:
        """The tokens to reserve at the start of a reply."""
        lengths = sorted(self._lengths) or [cap // _FIRST_DIVISOR]
        return min(cap, lengths[int(_QUANTILE * len(lengths))] + self._margin)

    def record(self, reply: Reply) -> None:
        self._lengths.append(reply.usage.generated_tokens)
        self._margin = margin(reply.usage.generated_tokens, reply.seconds)


def margin(generated: int, seconds: float) -> int:
    """The tokens to keep reserved ahead of a reply that has streamed at this speed."""
    speed = generated / max(seconds, _MIN_SECONDS)
    return max(_MIN_MARGIN, math.ceil(_REACTION_SECONDS * speed))


def _characters(request: ChatRequest) -> int:
    tools = sum(len(f"{tool.description}{tool.parameters}") for tool in request.tools)
    return max(1, tools + sum(message.length + _FRAMING for message in request.messages))
