"""What the scheduler knows, and how each event changes it. No I/O and no clock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

LEAD = 2  # turns that an agent may get ahead of a teammate who is waiting for a slot
GRACE = 2.0  # seconds: a teammate in a command or a reply that is quicker is waited for too
PATIENCE = 60.0  # seconds in a command, after which another team may be admitted in its place
STINT = 16  # turns that a team takes before the teams behind it go first

Phase = Literal["waiting", "model", "tool", "paused"]


@dataclass(frozen=True)
class Capacity:
    """Of one replica: the replies that it generates at once, and the tokens of its KV pool."""

    replies: int
    tokens: float = math.inf


@dataclass(slots=True, eq=False)
class Slot:
    """`resident` is the agent whose context it holds.

    `tokens` is its part of the KV pool: the context's length, and during a reply, room for that.
    """

    replica: int
    index: int
    state: Literal["free", "leased", "preempted", "saving"] = "free"
    resident: "ScheduledAgent | None" = None
    tokens: int = 0


@dataclass(slots=True, eq=False)
class ScheduledAgent:
    """An agent, as the scheduler sees it.

    `position` is its `turns`, plus those that it missed while its team did not wait for it.
    `size` is the most bytes that its context has taken, and `tokens` its length after the last
    reply. That reply, or the one that it waits for, asked for `need` tokens, `growth` of them new.
    `passed` counts the agents that went ahead while there was no room for it.
    """

    id: str
    team: str
    turns: int
    position: int
    since: float
    phase: Phase = "tool"
    until: float = math.inf
    size: int = 0
    tokens: int = 0
    need: int = 0
    growth: int = 0
    passed: int = 0
    tool_seconds: float = 0.0
    reply_seconds: float = 0.0
    slot: Slot | None = None

    def is_waited_for(self, now: float) -> bool:
        return self.phase != "paused" and now < self.until

    def is_in_long_command(self, now: float) -> bool:
        return self.phase == "tool" and now >= self.since + PATIENCE


@dataclass
class SchedulerState:
    """`capacity` is the bytes that can be parked. `stall` is the seconds that one swap takes.

    Teams take turns if it `rotates`, and otherwise finish in the order in which they came.
    """

    capacity: float = math.inf
    stall: float = 0.0
    rotates: bool = True
    replicas: dict[int, Capacity] = field(default_factory=dict)
    slots: list[Slot] = field(default_factory=list)
    players: dict[str, ScheduledAgent] = field(default_factory=dict)
    teams: dict[str, list[ScheduledAgent]] = field(default_factory=dict)

    @property
    def replies(self) -> int:
        """How many can be generated at once."""
        return sum(capacity.replies for capacity in self.replicas.values())

    @property
    def wants_agents(self) -> bool:
        """Whether another reply could be generated, and nobody is waiting to ask for it."""
        phases = [player.phase for player in self.players.values()]
        return phases.count("model") < self.replies and "waiting" not in phases

    def free_tokens(self, replica: int) -> float:
        used = sum(slot.tokens for slot in self.slots if slot.replica == replica)
        return self.replicas[replica].tokens - used if replica in self.replicas else 0

    def add_replica(
        self, replica: int, slots: int, spare: int = 0, tokens: float = math.inf
    ) -> None:
        """`spare` further slots keep contexts in the KV pool while their agents run commands."""
        self.replicas[replica] = Capacity(slots, tokens)
        self.slots += [Slot(replica, index) for index in range(slots + spare)]

    def resize(self, replica: int, slots: int, tokens: float = math.inf) -> None:
        """A turn in a slot that goes may still end."""
        own = [slot for slot in self.slots if slot.replica == replica]
        for slot in own[slots:]:
            _part(slot)
            self.slots.remove(slot)
        self.slots += [Slot(replica, index) for index in range(len(own), slots)]
        self.replicas[replica] = Capacity(slots, tokens)

    def drop_replica(self, replica: int) -> None:
        self.resize(replica, 0)
        del self.replicas[replica]

    def join(self, agent: str, team: str, turns: int, now: float) -> None:
        """Also ends a pause, or moves an agent to another team."""
        player = self.players.get(agent)
        if player and player.team == team and player.phase != "paused":
            return
        player = self.players.setdefault(agent, ScheduledAgent(agent, team, turns, turns, now))
        if player in self.teams.get(player.team, ()):
            self.teams[player.team].remove(player)
        mates = self.teams.setdefault(team, [])
        if positions := [mate.position for mate in mates if mate.is_waited_for(now)]:
            player.position = min(player.position, min(positions) + LEAD)
        player.team = team
        mates.append(player)
        self._enter(player, "tool", now)

    def pause(self, agent: str) -> None:
        if player := self.players.get(agent):
            player.phase = "paused"

    def leave(self, agent: str) -> None:
        """Its tokens stay in the pool until its slot is vacated."""
        if player := self.players.pop(agent, None):
            self.teams[player.team].remove(player)
            if not self.teams[player.team]:
                del self.teams[player.team]
            if player.slot:
                _part(player.slot)

    def request(self, agent: str, now: float, need: int = 0) -> None:
        player = self.players[agent]
        player.tool_seconds = (player.tool_seconds + now - player.since) / 2
        player.need, player.growth = need, max(0, need - player.tokens)
        self._enter(player, "waiting", now)

    def withdraw(self, agent: str, now: float) -> None:
        self._enter(self.players[agent], "tool", now)

    def grant(
        self,
        player: ScheduledAgent,
        slot: Slot,
        now: float,
        ahead_of: Sequence[ScheduledAgent] = (),
    ) -> None:
        for other in ahead_of:
            other.passed += 1
        slot.state, slot.resident, player.slot = "leased", player, slot
        slot.tokens = max(slot.tokens, player.need)
        self._enter(player, "model", now)

    def release(self, agent: str, slot: Slot, size: int | None, now: float) -> None:
        """With no `size` the attempt failed, and was no turn."""
        player, slot.state = self.players[agent], "free"
        if size is not None:
            player.turns += 1
            player.position += 1
            player.reply_seconds = now - player.since
            player.size, player.tokens, player.passed = max(player.size, size), slot.tokens, 0
        self._enter(player, "tool", now)

    def abandon(self, slot: Slot) -> None:
        """What it holds is nobody's context. Its tokens stay in the pool until it is vacated."""
        _part(slot)

    def vacate(self, slot: Slot) -> None:
        slot.state = "saving"

    def vacated(self, slot: Slot) -> None:
        slot.state, slot.tokens = "free", 0
        _part(slot)

    def swapped(self, seconds: float) -> None:
        self.stall += (seconds - self.stall) / (4 if self.stall else 1)

    def _enter(self, player: ScheduledAgent, phase: Phase, now: float) -> None:
        # Without this credit, an agent back from a long call would halt its team to catch up.
        front = max(mate.position + (mate.phase == "model") for mate in self.teams[player.team])
        player.position = max(player.position, front - LEAD)
        player.phase, player.since = phase, now
        usual = player.tool_seconds if phase == "tool" else player.reply_seconds
        player.until = math.inf if phase == "waiting" else now + GRACE * (usual < GRACE)


def _part(slot: Slot) -> None:
    if slot.resident:
        slot.resident.slot = None
    slot.resident = None
