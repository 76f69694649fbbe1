"""How many tokens of a KV pool a request will take, before a server has counted them."""

import math
from collections import deque

from pat_tui.domain.inference.chat import ChatRequest, Reply

_TOKENS_PER_CHARACTER = 1 / 3  # until a prompt has been counted
_FRAMING = 24  # characters' worth of tokens that a template puts around a message
_FIRST_SHARE = 4  # before any reply has ended, each is expected to take a quarter of its cap
_MOST_REPLIES = 200
_USUAL = 0.9  # the share of replies that end within the room that is reserved at their start
_REACTION_SECONDS = 3.0  # in which pat should notice that a reply has grown, and make room
_LEAST_MARGIN = 64
_LEAST_SECONDS = 0.25  # tokens arrive in bursts, so a shorter time gives no speed


class PromptSizes:
    """Goes by the length of the text, at the tokens per character of the agent's last prompt."""

    def __init__(self) -> None:
        self._density: dict[str, float] = {}
        self._latest = _TOKENS_PER_CHARACTER

    def estimate(self, agent: str, request: ChatRequest) -> int:
        return math.ceil(_characters(request) * self._density.get(agent, self._latest))

    def counted(self, agent: str, request: ChatRequest, tokens: int) -> None:
        self._density[agent] = self._latest = tokens / _characters(request)

    def forget(self, agent: str) -> None:
        self._density.pop(agent, None)


class ReplyLengths:
    """Few replies come near their cap. Reserving it for each would leave a third of a pool idle."""

    def __init__(self) -> None:
        self._lengths: deque[int] = deque(maxlen=_MOST_REPLIES)
        self._margin = _LEAST_MARGIN

    def room(self, cap: int) -> int:
        """The tokens to reserve at the start of a reply."""
        lengths = sorted(self._lengths) or [cap // _FIRST_SHARE]
        return min(cap, lengths[int(_USUAL * len(lengths))] + self._margin)

    def add(self, reply: Reply) -> None:
        self._lengths.append(reply.usage.generated_tokens)
        self._margin = margin(reply.usage.generated_tokens, reply.seconds)


def margin(generated: int, seconds: float) -> int:
    """How far the reservation is kept ahead of a reply that has gone at this speed."""
    speed = generated / max(seconds, _LEAST_SECONDS)
    return max(_LEAST_MARGIN, math.ceil(_REACTION_SECONDS * speed))


def _characters(request: ChatRequest) -> int:
    tools = sum(len(f"{tool.description}{tool.parameters}") for tool in request.tools)
    return max(1, tools + sum(message.length + _FRAMING for message in request.messages))
