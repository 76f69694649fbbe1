"""One team of 8 on 4 slots of the real llama-server, with one agent in 45-second commands."""

import asyncio

from benchmarks.figures import table, target
from benchmarks.serving import small_bench
from benchmarks.slots import LONG_COMMAND
from benchmarks.workload import Work
from pat_tui.domain.inference.chat import ChatRequest, Message

QUICK_COMMAND = 0.1
_AGENTS, _SLOTS, _REPLY_TOKENS = 8, 4, 48


async def slots_busy(bench, long_command, seconds):
    """The share of the slots' time that went to replies, and each agent's turns."""
    loop, turns, worked = asyncio.get_running_loop(), [0] * _AGENTS, 0.0

    async def talk(number):
        nonlocal worked
        messages = [Message("system", "Count."), Message("user", "Begin.")]
        while (left := end - loop.time()) > 0:
            request = ChatRequest(list(messages), _REPLY_TOKENS, number)
            reply = await pool.reply(f"a{number}", request, ignore_eos=True)
            worked += max(0, min(reply.seconds, left, reply.seconds + end - loop.time()))
            turns[number] += 1
            messages += [reply.message, Message("note", f"Go on, a{number}.")]
            command = QUICK_COMMAND if number else long_command
            await asyncio.sleep(min(command, end - loop.time()))
        pool.leave(f"a{number}")

    async with bench.pool(Work(_SLOTS, _AGENTS, _AGENTS, context=8192), _SLOTS) as pool:
        for number in range(_AGENTS):
            pool.scheduler.join(f"a{number}", "t1", 0)
        end = loop.time() + seconds
        await asyncio.gather(*map(talk, range(_AGENTS)))
    return worked / (_SLOTS * seconds), turns


def main(_repeats=1):
    seconds = 2 * LONG_COMMAND + 10
    busy, turns = asyncio.run(slots_busy(small_bench(), LONG_COMMAND, seconds))
    rows = [("Slots busy", f"{busy:.1%}"), ("Each agent's turns", " ".join(map(str, turns)))]
    table(
        f"A lone team for {seconds:.0f} s, its first agent in {LONG_COMMAND:.0f} s commands", rows
    )
    target("slots busy in a lone team", busy, least=0.8)
