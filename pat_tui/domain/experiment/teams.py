"""Splitting agents into teams and shards, and giving each agent its seed."""

import hashlib
from dataclasses import dataclass

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput

DEFAULT_TEAM_SIZE = 10
SEED_STRIDE = 1024  # above the most agents, so that no two ever share a seed


@dataclass(frozen=True)
class Member:
    agent: str
    team: str
    seed: int


@dataclass(frozen=True)
class Shard:
    """Part `index`, from 1, of a sweep whose teams are divided among `count` parts."""

    index: int = 1
    count: int = 1

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


_WHOLE = Shard()


def shard_of(team: int, seed: int, count: int) -> Shard:
    """The shard of the team with this number. Adding teams or cells moves no other team."""
    # The seed's offset keeps cells of one big team from all going to the first shard.
    return Shard((team + _hashed(seed)) % count + 1, count)


def plan_teams(
    agents: int, team_size: int, seed: int, shard: Shard = _WHOLE, *, together: bool = False
) -> list[Member]:
    """Agents a1, a2, ... in teams t1, t2, ..., each with a sampling seed of its own.

    Teams that must run `together`, under a rule, are all in the shard of the first.
    """
    check_split(agents, team_size)
    # Seeds count up from a hashed start, so none repeats in a run, and runs with neighbouring
    # seeds share none. 31 bits suit every server.
    start = _hashed(seed)
    return [
        Member(f"a{index + 1}", f"t{team}", (start + index) % 2**31)
        for team in range(1, agents // team_size + 1)
        if shard_of(1 if together else team, seed, shard.count) == shard
        for index in range((team - 1) * team_size, team * team_size)
    ]


def cell_seed(seed: int, cell: str) -> int:
    """A cell's own seed. Cells are compared as independent samples, so they must not share one."""
    return _hashed(f"{seed} {cell}")


def added_seed(seed: int, agent: str) -> int:
    """The seed of an agent that joins a run later."""
    return _hashed(f"{seed} {agent}") % 2**31


def later_seed(seed: int, steps: int) -> int:
    """The seed of a later request. Servers reseed each time, so one seed would repeat its draws."""
    return (seed + steps * SEED_STRIDE) % 2**31


def check_split(agents: int, team_size: int) -> None:
    if agents < 1 or team_size < 1:
        raise BadInput("a run needs at least one agent", "Give --agents and --team-size 1 or more.")
    if agents > limits.AGENTS:
        raise BadInput(
            f"a run holds at most {limits.AGENTS:,} agents",
            f"Use --agents {limits.AGENTS} or fewer, and several runs with different seeds.",
        )
    if agents % team_size == 0:
        return
    below = agents - agents % team_size
    counts = [str(count) for count in (below, below + team_size) if 0 < count <= limits.AGENTS]
    divisors = (size for size in range(1, agents + 1) if agents % size == 0)
    size = min(divisors, key=lambda size: abs(size - team_size))
    other_counts = f"--agents {' or '.join(counts)}, or " if counts else ""
    raise BadInput(
        f"{agents} agents do not split into teams of {team_size}",
        f"Use {other_counts}--team-size {size}.",
    )


def _hashed(seed: int | str) -> int:
    return int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:4])
