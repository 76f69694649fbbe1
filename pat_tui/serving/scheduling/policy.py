"""The scheduling policy: a pure function from the board to what should happen next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pat_tui.serving.scheduling.board import LEAD, STINT, Board, Player, Slot


@dataclass(frozen=True)
class Grant:
    """The slot is empty, or holds this player's own context."""

    player: Player
    slot: Slot


@dataclass(frozen=True)
class Vacate:
    """Park the slot's context. A later decision fills the slot."""

    slot: Slot


@dataclass(frozen=True)
class _Team:
    members: Sequence[Player]
    floor: int
    stint: int
    rank: int

    def allows(self, player: Player) -> bool:
        return player.position < self.floor + LEAD


def decide(board: Board, now: float) -> list[Grant | Vacate]:
    unleased = [slot for slot in board.slots if slot.state != "leased"]
    if not unleased:
        return []
    teams = _admitted(board, now)
    available = [slot for slot in unleased if not _held(board, slot, teams, now)]
    chosen = sorted(_ready(teams), key=lambda player: _precedence(player, teams))[: len(available)]
    load = Counter(slot.replica for slot in board.slots if slot.resident)
    empty = [slot for slot in available if slot.state == "free" and not slot.resident]

    decisions: list[Grant | Vacate] = []
    homeless = 0
    for player in (player for player in chosen if not player.slot):
        if empty:
            # Low indices first, since gaps among busy slots slow llama.cpp's split cache.
            slot = min(empty, key=lambda slot: (load[slot.replica], slot.index))
            empty.remove(slot)
            load[slot.replica] += 1
            decisions.append(Grant(player, slot))
        else:
            homeless += 1

    saving = sum(slot.state == "saving" for slot in available)
    may_move = board.capacity > 0 and not saving
    for player in chosen:
        if own := player.slot:
            dry = any(load[slot.replica] + 2 <= load[own.replica] for slot in empty)
            decisions.append(Vacate(own) if dry and may_move else Grant(player, own))
            may_move &= not dry

    if homeless > saving:
        staying = set(chosen)
        idle = [
            (slot.resident, slot)
            for slot in available
            if slot.state == "free" and slot.resident and slot.resident not in staying
        ]
        idle.sort(key=lambda pair: _need(pair[0], teams))
        decisions += [Vacate(slot) for _, slot in idle[: homeless - saving]]
    return decisions


def next_change(board: Board, now: float) -> float | None:
    """When the decision could change though nothing has happened."""
    players = board.players.values()
    if all(slot.state != "free" for slot in board.slots) or all(
        player.phase != "waiting" for player in players
    ):
        return None
    times = [p.until for p in players if p.phase == "tool"]
    hold = _hold(board)
    times += [p.since + hold for p in players if p.phase == "tool" and p.slot]
    return min((time for time in times if time > now), default=None)


def by_urgency(board: Board, now: float) -> list[str]:
    """The agents of unpaused teams, from those whose contexts are needed soonest."""
    return [player.id for team in _in_order(board, now) for player in team.members]


def _in_order(board: Board, now: float) -> list[_Team]:
    # Taking turns is worth it only while no context has to be thrown away for it.
    players = list(board.players.values())
    parked = _parked(board, sum(p.size for p in players), len(players))
    rotating = board.rotates and parked <= board.capacity
    teams = []
    for rank, everyone in enumerate(board.teams.values()):
        if members := [player for player in everyone if player.phase != "paused"]:
            working = [player for player in members if player.working(now)] or members
            floor = min(player.position for player in working)
            teams.append(_Team(members, floor, floor // STINT if rotating else 0, rank))
    return sorted(teams, key=lambda team: (team.stint, team.rank))


def _admitted(board: Board, now: float) -> dict[str, _Team]:
    """Whole teams: enough to fill the slots, and then as many as can be kept warm."""
    admitted: dict[str, _Team] = {}
    size = count = working = 0
    # A context that has not begun will grow as the others have.
    usual = max((player.size for player in board.players.values()), default=0)
    for team in _in_order(board, now):
        size += sum(player.size or usual for player in team.members)
        count += len(team.members)
        if working >= len(board.slots) and _parked(board, size, count) > board.capacity:
            break
        working += sum(player.working(now) for player in team.members)
        admitted[team.members[0].team] = team
    return admitted


def _parked(board: Board, size: int, count: int) -> float:
    return size * max(0, count - len(board.slots)) / max(1, count)


def _ready(teams: dict[str, _Team]) -> Iterator[Player]:
    for team in teams.values():
        for player in team.members:
            being_saved = player.slot and player.slot.state != "free"
            if player.phase == "waiting" and team.allows(player) and not being_saved:
                yield player


def _precedence(player: Player, teams: dict[str, _Team]) -> tuple[float, ...]:
    """Within a stint, whoever needs no swap goes first. The lead limit stops that being unfair.

    Then come teams that are well behind: left to the end, they would be too few to fill the slots.
    """
    team = teams[player.team]
    behind = team.floor // (STINT // 4)
    return team.stint, player.slot is None, behind, team.rank, player.position, player.since


def _hold(board: Board) -> float:
    """A swap halts every slot of its replica, so it costs this much of one slot's time."""
    return board.stall * (1 + max(slot.index for slot in board.slots[-1:]))


def _held(board: Board, slot: Slot, teams: dict[str, _Team], now: float) -> bool:
    """Whether to wait for the slot's resident, which should be back sooner than a swap would."""
    player, hold = slot.resident, _hold(board)
    if slot.state != "free" or not player or player.phase != "tool" or player.team not in teams:
        return False
    quick = player.tool_seconds < hold and now < player.since + hold
    return quick and teams[player.team].allows(player)


def _need(player: Player, teams: dict[str, _Team]) -> tuple[bool, bool, int, float]:
    """Lowest for the resident that can best do without its slot."""
    team = teams.get(player.team)
    if team is None or player.phase == "paused":
        return False, False, 0, 0.0
    return True, team.allows(player), -team.stint, -(player.since + player.tool_seconds)
