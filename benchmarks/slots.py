"""How busy slots stay, and how far teammates drift, when agents run commands between replies."""

import asyncio
from dataclasses import dataclass

LONG_COMMAND = 45.0


@dataclass(frozen=True)
class Use:
    """`busy` is the share of the slot time that had work which went to replies.

    `passed` is the most turns that an agent began during one wait of a teammate's for a slot.
    `drift` is the most turns by which it was ever ahead of a teammate, whatever the cause.
    """

    busy: float
    passed: int
    drift: int


async def with_commands(pool, talkers, turns, team_size, command_seconds):
    """`command_seconds` is given an agent's number and its reply."""
    loop, slots = asyncio.get_running_loop(), pool.scheduler.state.replies
    asking, wanted, since, drift = 0, 0.0, loop.time(), 0
    waits = {talker: [] for talker in talkers}

    def count(change):
        """An agent that is held back for its teammates counts as work that there is."""
        nonlocal asking, wanted, since
        wanted += min(slots, asking) * (loop.time() - since)
        asking, since = asking + change, loop.time()

    async def talk(number, talker):
        nonlocal drift
        for left in reversed(range(turns)):
            count(+1)
            asked = loop.time()
            await talker.turn(pool)
            count(-1)
            reply, team = talker.replies[-1], teams[number // team_size]
            waits[talker].append((asked, asked + reply.service.waited))
            drift = max(drift, len(talker.replies) - min(len(mate.replies) for mate in team))
            await asyncio.sleep(command_seconds(number, reply) if left else 0)
        pool.leave(talker.name)

    teams = [talkers[start : start + team_size] for start in range(0, len(talkers), team_size)]
    for number, talker in enumerate(talkers):
        pool.scheduler.join(talker.name, f"t{number // team_size}", 0)
    await asyncio.gather(*(talk(number, talker) for number, talker in enumerate(talkers)))
    worked = sum(reply.seconds for talker in talkers for reply in talker.replies)
    passed = max(
        sum(asked < start < granted for _, start in waits[mate])
        for team in teams
        for talker in team
        for asked, granted in waits[talker]
        for mate in team
    )
    return Use(worked / wanted, passed, drift)
