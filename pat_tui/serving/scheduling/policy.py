"""The scheduling policy: a pure function from the board to what should happen next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pat_tui.serving.scheduling.order import Teams, admitted, queue, urgency
from pat_tui.serving.scheduling.state import PATIENCE, ScheduledAgent, SchedulerState, Slot

PASSES = 4  # times that shorter contexts may go ahead of one for which there is no room


@dataclass(frozen=True)
class Grant:
    """The slot is empty, or holds this player's own context. It goes `ahead_of` longer ones."""

    player: ScheduledAgent
    slot: Slot
    ahead_of: Sequence[ScheduledAgent] = ()


@dataclass(frozen=True)
class Evict:
    """Park the slot's context, and free its tokens. A later decision fills the slot."""

    slot: Slot


@dataclass(frozen=True)
class Preempt:
    """End the slot's reply, to be asked for again later: the KV pool is about to be full."""

    slot: Slot


Decision = Grant | Evict | Preempt


class _Room:
    """What is left of one replica while a decision is being made.

    `tokens` and `empty` are free now. `tokens_later` and `slots_later` are free once the slots
    that are being vacated are empty, less what has been promised to agents who wait for those.
    """

    def __init__(self, state: SchedulerState, replica: int, teams: Teams, now: float) -> None:
        slots = [slot for slot in state.slots if slot.replica == replica]
        free = [slot for slot in slots if slot.state == "free"]
        going = [slot for slot in slots if slot.state in ("saving", "preempted")]
        self.leased = [slot for slot in slots if slot.state == "leased"]
        self.replies = state.replicas[replica].replies - len(self.leased)
        self.tokens = state.free_tokens(replica)
        self.tokens_later = self.tokens + sum(slot.tokens for slot in going)
        self.empty = [slot for slot in free if not slot.resident and not slot.tokens]
        self.slots_later = len(self.empty) + len(going)
        self.residents = sum(slot.resident is not None for slot in slots)
        self.abandoned = [slot for slot in free if not slot.resident and slot.tokens]
        # Idle contexts, from the one that can best be spared. Those that are `kept` cannot be.
        self.idle: list[Slot] = []
        self.kept: list[Slot] = []
        self.kept_growth = 0
        swap = _swap_cost(state, len(self.leased))
        residents = [(slot.resident, slot) for slot in free if slot.resident]
        for player, slot in sorted(residents, key=lambda pair: urgency(pair[0], teams)):
            if _is_back_soon(player, teams, swap, now):
                self.kept.append(slot)
                self.kept_growth += player.growth
            else:
                self.idle.append(slot)

    def fits_now(self, player: ScheduledAgent) -> bool:
        has_slot = player.slot or (self.empty and self.slots_later > 0)
        return bool(has_slot) and self._wanted(player) <= min(self.tokens, self.tokens_later)

    def to_vacate(self, player: ScheduledAgent) -> list[Slot] | None:
        """The idle contexts that have to go for this player. None if all would not be enough."""
        missing = self._wanted(player) - self.tokens_later
        needs_slot = not player.slot and self.slots_later <= 0
        others = iter(slot for slot in self.idle if slot is not player.slot)
        chosen: list[Slot] = []
        while missing > 0 or (needs_slot and not chosen):
            if (slot := next(others, None)) is None:
                return None
            chosen.append(slot)
            missing -= slot.tokens
        return chosen

    def vacate(self, slot: Slot) -> Evict:
        for group in (self.idle, self.kept):
            if slot in group:
                group.remove(slot)
        self.tokens_later += slot.tokens
        self.slots_later += 1
        return Evict(slot)

    def promise(self, player: ScheduledAgent) -> None:
        self.replies -= 1
        self.tokens_later -= _extra(player)
        if player.slot:
            self.idle.remove(player.slot)
        else:
            self.slots_later -= 1
            self.residents += 1

    def grant(self, player: ScheduledAgent) -> Slot:
        self.promise(player)
        self.tokens -= _extra(player)
        return player.slot or self.empty.pop(0)

    def _wanted(self, player: ScheduledAgent) -> int:
        """A newcomer leaves room for the next replies of the agents who will be back soon."""
        return _extra(player) + (0 if player.slot else self.kept_growth)


def decide(state: SchedulerState, now: float) -> list[Decision]:
    teams = admitted(state, now)
    rooms = {replica: _Room(state, replica, teams, now) for replica in state.replicas}
    decisions = [decision for room in rooms.values() for decision in _tidy(room)]
    may_move = state.capacity > 0 and all(slot.state != "saving" for slot in state.slots)
    passed: list[ScheduledAgent] = []
    for player in queue(teams):
        open_rooms = [room for room in rooms.values() if room.replies > 0]
        if not open_rooms:
            break
        if own := player.slot:
            home = rooms[own.replica]
            if own not in home.idle:  # it has just been vacated for someone earlier in line
                continue
            if may_move and any(_is_better(room, home, player) for room in open_rooms):
                decisions.append(home.vacate(own))
                may_move = False
                continue
            open_rooms = [home] if home.replies > 0 else []
        if (served := _serve(player, open_rooms, passed)) is not None:
            decisions += served
        elif open_rooms:
            passed.append(player)
            if player.passed >= PASSES:  # it gets the next tokens that come free there
                max(open_rooms, key=lambda room: room.tokens_later).replies = 0
    return decisions


def next_change(state: SchedulerState, now: float) -> float | None:
    """When the decision could change though nothing has happened."""
    players = state.players.values()
    if all(player.phase != "waiting" for player in players):
        return None
    leased = [slot.replica for slot in state.slots if slot.state == "leased"]
    if len(leased) >= state.replies:
        return None
    times = [player.until for player in players if player.phase in ("tool", "model")]
    for player in (player for player in players if player.phase == "tool"):
        times.append(player.since + PATIENCE)
        if player.slot:
            swap = _swap_cost(state, leased.count(player.slot.replica))
            times.append(player.since + player.tool_seconds + swap)
    return min((time for time in times if time > now), default=None)


def _tidy(room: _Room) -> Iterator[Decision]:
    """Frees what finished agents have left, and what replies that grew long now need."""
    yield from map(room.vacate, room.abandoned)
    while room.tokens_later < 0 and (idle := room.idle + room.kept):
        yield room.vacate(idle[0])
    # The newest reply has the least to lose, and is not chosen for being long.
    room.leased.sort(key=lambda slot: slot.resident.since if slot.resident else 0)
    while room.tokens_later < 0 and len(room.leased) > 1:
        room.tokens_later += room.leased[-1].tokens
        room.replies = 0
        yield Preempt(room.leased.pop())


def _serve(
    player: ScheduledAgent, rooms: Sequence[_Room], passed: list[ScheduledAgent]
) -> list[Decision] | None:
    """Grants a slot, or begins to make room. None if there can be no room until a reply ends."""
    if ready := [room for room in rooms if room.fits_now(player)]:
        room = min(ready, key=lambda room: room.residents)
        return [Grant(player, room.grant(player), () if player.slot else tuple(passed))]
    ways = [(room, slots) for room in rooms if (slots := room.to_vacate(player)) is not None]
    if not ways:
        return None
    room, slots = min(ways, key=lambda way: (len(way[1]), -way[0].replies))
    decisions: list[Decision] = [room.vacate(slot) for slot in slots]
    room.promise(player)
    return decisions


def _is_better(room: _Room, home: _Room, player: ScheduledAgent) -> bool:
    """Whether to move a context to a replica that has run dry."""
    has_room = bool(room.empty) and player.need <= room.tokens - room.kept_growth
    return has_room and room.residents + 2 <= home.residents


def _extra(player: ScheduledAgent) -> int:
    return max(0, player.need - (player.slot.tokens if player.slot else 0))


def _swap_cost(state: SchedulerState, leased: int) -> float:
    """A swap halts every reply on its replica, so it costs this much of one slot's time."""
    return state.stall * (leased + 1)


def _is_back_soon(player: ScheduledAgent, teams: Teams, swap: float, now: float) -> bool:
    """Whether waiting for the agent's command should cost less than swapping its context."""
    if player.phase != "tool" or player.team not in teams:
        return False
    due = player.since + player.tool_seconds
    return abs(due - now) < swap and teams[player.team].allows(player)
