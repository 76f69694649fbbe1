"""How busy slots stay, and how far teammates drift, when tool calls take as long as replies."""

import asyncio
from dataclasses import dataclass


@dataclass(frozen=True)
class Use:
    """`busy` is the share of the slot time that had work which went to replies."""

    busy: float
    lead: int


async def with_slow_tools(pool, talkers, turns, team_size):
    loop, slots = asyncio.get_running_loop(), len(pool.scheduler.board.slots)
    asking, wanted, since, lead = 0, 0.0, loop.time(), 0

    def count(change):
        """An agent that is held back for its teammates counts as work that there is."""
        nonlocal asking, wanted, since
        wanted += min(slots, asking) * (loop.time() - since)
        asking, since = asking + change, loop.time()

    async def talk(talker, team):
        nonlocal lead
        for _ in range(turns):
            count(+1)
            await talker.turn(pool)
            count(-1)
            lead = max(lead, len(talker.replies) - min(len(mate.replies) for mate in team))
            await asyncio.sleep(talker.replies[-1].seconds)
        pool.leave(talker.name)

    teams = [talkers[start : start + team_size] for start in range(0, len(talkers), team_size)]
    for number, team in enumerate(teams):
        for talker in team:
            pool.scheduler.join(talker.name, f"t{number}", 0)
    await asyncio.gather(*(talk(talker, team) for team in teams for talker in team))
    worked = sum(reply.seconds for talker in talkers for reply in talker.replies)
    return Use(worked / wanted, lead)
