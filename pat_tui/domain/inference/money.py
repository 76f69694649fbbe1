"""What tokens cost, what a request can cost at most, and what a run has spent."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pat_tui.domain import limits
from pat_tui.domain.inference.chat import ChatRequest, Message, Usage
from pat_tui.domain.inference.model import TokenPrices

# Tokens that a template may add: around each message or call, and to introduce the tools.
_FRAMING, _PREAMBLE = 64, 1024


@dataclass(frozen=True)
class Spending:
    """What a run has spent, in dollars."""

    dollars: float
    unconfirmed: float  # the most that attempts in flight or broken off can have cost
    cap: float | None  # the spending limit, which a sweep's cells share
    capped: bool  # whether it stopped because its next request might have passed the limit
    since: float | None  # the time as of which `cap` and `capped` hold

    def __str__(self) -> str:
        cap = f" of {format_dollars(self.cap)}" if self.cap else ""
        return format_dollars(self.dollars) + cap


def total_spending(cells: Iterable[Spending | None]) -> Spending | None:
    """The sum over a sweep's cells, with the newest limit: finished cells keep an older one."""
    if not (priced := [cell for cell in cells if cell]):
        return None
    return replace(
        max(priced, key=lambda cell: cell.since or 0),
        dollars=sum(cell.dollars for cell in priced),
        unconfirmed=sum(cell.unconfirmed for cell in priced),
    )


def cost(prices: TokenPrices, usage: Usage) -> float:
    fresh = usage.prompt_tokens - usage.cached_tokens
    prompt = fresh * prices.input + usage.cached_tokens * prices.cached
    return (prompt + usage.generated_tokens * prices.output) / 1e6


def worst_cost(
    prices: TokenPrices, request: ChatRequest, last: tuple[ChatRequest, Usage] | None = None
) -> float:
    """The most that a request can cost: nothing cached, a full reply, and a token for each byte.

    `last` is the agent's previous request and its usage. Text that it covers is counted exactly.
    """
    if last and (added := request.added_since(last[0])) is not None:
        prompt = last[1].prompt_tokens + last[1].generated_tokens + sum(map(_most_tokens, added))
    else:
        tools = sum(len(json.dumps(vars(tool), indent=2)) for tool in request.tools)
        prompt = _PREAMBLE + tools + sum(map(_most_tokens, request.messages))
    reply = max(request.max_tokens, limits.SHORTEST_REPLY)
    return (prompt * max(prices.input, prices.cached) + reply * prices.output) / 1e6


def format_dollars(dollars: float) -> str:
    return f"${dollars:.2g}" if 1e-4 <= dollars < 0.099 else f"${dollars:,.2f}"


def _most_tokens(message: Message) -> int:
    calls = (call.id + call.name + call.arguments for call in message.calls)
    text = "".join([message.content, message.reasoning, message.call_id, *calls])
    return len(text.encode(errors="replace")) + _FRAMING * (1 + len(message.calls))
