"""Which teams are admitted, and in what order their agents are served."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pat_tui.serving.scheduling.state import LEAD, STINT, ScheduledAgent, SchedulerState


@dataclass(frozen=True)
class TeamPlace:
    """`floor` is the position of the last member who is waited for, and `turns` their mean."""

    members: Sequence[ScheduledAgent]
    floor: float
    turns: int
    stint: int
    rank: int

    def allows(self, player: ScheduledAgent) -> bool:
        return player.position < self.floor + LEAD


Teams = dict[str, TeamPlace]


def admitted(state: SchedulerState, now: float) -> Teams:
    """Whole teams: enough to fill the slots, and then as many as can be kept warm."""
    teams: Teams = {}
    size = tokens = count = working = 0
    # A context that has not begun will grow as the others have.
    usual = max((player.size for player in state.players.values()), default=0)
    for team in _in_order(state, now):
        size += sum(player.size or usual for player in team.members)
        tokens += sum(player.need for player in team.members)
        count += len(team.members)
        if working >= state.replies and _parked(state, size, tokens, count) > state.capacity:
            break
        working += sum(not player.is_in_long_command(now) for player in team.members)
        teams[team.members[0].team] = team
    return teams


def queue(teams: Teams) -> list[ScheduledAgent]:
    """The agents that may take a turn now, the first in line first."""
    return sorted(_ready(teams), key=lambda player: _precedence(player, teams[player.team]))


def by_urgency(state: SchedulerState, now: float) -> list[str]:
    """The agents of unpaused teams, from those whose contexts are needed soonest."""
    return [player.id for team in _in_order(state, now) for player in team.members]


def urgency(player: ScheduledAgent, teams: Teams) -> tuple[float, ...]:
    """Lowest for the agent that can best do without its slot."""
    team = teams.get(player.team)
    if team is None or player.phase == "paused":
        return (0,)
    back = player.since + (player.tool_seconds if player.phase == "tool" else 0)
    return 1, team.allows(player), -team.stint, -back


def _in_order(state: SchedulerState, now: float) -> list[TeamPlace]:
    # Taking turns is worth it only while no context has to be thrown away for it.
    players = state.players.values()
    size, tokens = sum(p.size for p in players), sum(p.need for p in players)
    rotating = state.rotates and _parked(state, size, tokens, len(players)) <= state.capacity
    teams = []
    for rank, everyone in enumerate(state.teams.values()):
        if members := [player for player in everyone if player.phase != "paused"]:
            floor = min((p.position for p in members if p.is_waited_for(now)), default=float("inf"))
            turns = sum(player.turns for player in members) // len(members)
            teams.append(TeamPlace(members, floor, turns, turns // STINT if rotating else 0, rank))
    return sorted(teams, key=lambda team: (team.stint, team.rank))


def _parked(state: SchedulerState, size: int, tokens: int, count: int) -> float:
    """The bytes of these contexts for which the replicas have no slot or no room."""
    pool = sum(capacity.tokens for capacity in state.replicas.values())
    return size * (1 - min(1, len(state.slots) / max(1, count), pool / max(1, tokens)))


def _ready(teams: Teams) -> Iterator[ScheduledAgent]:
    for team in teams.values():
        for player in team.members:
            being_saved = player.slot and player.slot.state != "free"
            if player.phase == "waiting" and team.allows(player) and not being_saved:
                yield player


def _precedence(player: ScheduledAgent, team: TeamPlace) -> tuple[float, ...]:
    """Within a stint, whoever needs no swap goes first. The lead limit stops that being unfair.

    Then come teams that are well behind: left to the end, they would be too few to fill the slots.
    """
    behind = team.turns // (STINT // 4)
    return team.stint, player.slot is None, behind, team.rank, player.position, player.since
