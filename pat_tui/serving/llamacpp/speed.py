"""Measuring how fast a set of servers generates, with as many half-full contexts as it holds."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial
from itertools import count

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.chat import ChatRequest, Message, Reply
from pat_tui.domain.inference.serving import LocalServing
from pat_tui.host.folders import PACKAGE, private_folder
from pat_tui.host.together import together
from pat_tui.serving.api.errors import ServerError
from pat_tui.serving.llamacpp.local_pool import LocalPool, open_local

_REPLY_TOKENS = 384
_FRAME_TOKENS = 128  # for the template and the question
_GROWTH = 2048  # more than a large model adds to a context during a trial
_CPU_DEPTH = 1024  # a CPU would take many minutes over half of a long context
_MAX_CHARACTERS_PER_TOKEN = 6
_QUESTION = (
    "Design function number {number} of a new module in the style of that code. "
    "Think it through, write it in full, and then write its tests."
)


@dataclass(frozen=True)
class Speed:
    """The result of one trial."""

    tokens_per_second: float
    batch: int  # replies at once
    shrunk_to: int | None  # the smallest KV pool, if memory ran out
    parks: bool  # whether the servers passed the test of restoring a context


async def measure_speed(serving: LocalServing, model: ModelSpec, seconds: float) -> Speed | None:
    """Starts the servers and generates for this long. None if nothing was generated."""
    async with (
        private_folder() as logs,
        open_local(serving, model, logs.joinpath, lambda _: None) as pool,
    ):
        plans = [replica.config.plan for replica in pool.replicas.values()]
        batch = sum(plan.half_full_slots(model.context) for plan in plans)
        longest = model.context // 2 - _REPLY_TOKENS - _FRAME_TOKENS
        depth = longest - min(longest // 4, _GROWTH)
        try:
            code = await _code(pool, depth if plans[0].gpus else min(depth, _CPU_DEPTH))
        except ServerError as error:
            raise PatError(f"llama-server failed: {error}", "`pat doctor` tests it.") from error
        opening = (Message("system", "You are a programmer."), Message("user", code))
        speed = await _generate(pool, opening, batch, longest, seconds)
    pools = [plan.pool(model.context) for plan in plans]
    shrunk_to = min(pools) if tuple(plans) != serving.replicas else None
    return Speed(speed, batch, shrunk_to, pool.contexts.can_save) if speed else None


async def _code(pool: LocalPool, tokens: int) -> str:
    """About this many tokens of pat's source. Speculation would gain too much on made-up words."""
    text = "".join(file.read_text() for file in sorted(PACKAGE.glob("[a-s]*/**/*.py")))
    text = text[: _MAX_CHARACTERS_PER_TOKEN * max(1, tokens)]
    server = next(replica.server for replica in pool.replicas.values() if replica.server)
    return text[: len(text) * max(1, tokens) // len(await server.tokens(text))]


async def _generate(
    pool: LocalPool, opening: tuple[Message, Message], agents: int, longest: int, seconds: float
) -> float:
    """Tokens a second, once every agent's context is in a slot.

    Conversations go on, so that nothing is restored, until they pass `longest` tokens.
    """
    finished, streamed = 0, dict.fromkeys(range(agents), 0)

    def question(agent: int, turn: int) -> Message:
        return Message("note", _QUESTION.format(number=turn * agents + agent + 1))

    async def ask(agent: int, messages: list[Message], tokens: int) -> Reply:
        track = partial(streamed.__setitem__, agent)
        return await pool.reply(str(agent), ChatRequest(messages, tokens, agent, on_tokens=track))

    async def talk(agent: int) -> None:
        nonlocal finished
        messages = list(opening)
        for turn in count():
            messages = [*messages, question(agent, turn)]
            reply = await ask(agent, messages, _REPLY_TOKENS)
            finished += reply.usage.generated_tokens
            full = reply.usage.prompt_tokens + reply.usage.generated_tokens > longest
            messages = list(opening) if full else [*messages, reply.message]

    for agent in streamed:
        pool.scheduler.join(str(agent), str(agent), 0)
    await together(ask(agent, [*opening, question(agent, 0)], 1) for agent in streamed)
    start, talking = time.monotonic(), asyncio.create_task(together(map(talk, streamed)))
    try:
        await asyncio.wait([talking], timeout=seconds)
        if talking.done():
            talking.result()
        return (finished + sum(streamed.values())) / (time.monotonic() - start)
    finally:
        talking.cancel()
        await asyncio.wait([talking])
