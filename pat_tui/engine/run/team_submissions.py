"""Numbers each team's submissions, so that agents can refer to them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from pat_tui.domain.experiment.history import PastSubmission, TeamSubmission


class TeamSubmissions:
    """The store numbers submissions in the order of its writes, which is the order of `add`."""

    def __init__(self, stored: Iterable[TeamSubmission]) -> None:
        self._by_team: dict[str, list[TeamSubmission]] = defaultdict(list)
        self._places: dict[tuple[str, int], tuple[str, int]] = {}
        for entry in stored:
            self._keep(entry)

    def add(self, new: PastSubmission) -> None:
        """The caller must store it before its next await."""
        team_number = len(self._by_team[new.team]) + 1
        self._keep(TeamSubmission(new.team, team_number, new.agent, new.number, not new.fault))

    def find(self, team: str, team_number: int) -> TeamSubmission | None:
        entries = self._by_team[team]
        return entries[team_number - 1] if 1 <= team_number <= len(entries) else None

    def team_number(self, agent: str, number: int) -> int:
        return self._places[agent, number][1]

    def record_score(self, agent: str, number: int, score: float | None) -> None:
        team, team_number = self._places[agent, number]
        entries = self._by_team[team]
        entries[team_number - 1] = replace(entries[team_number - 1], score=score)

    def _keep(self, entry: TeamSubmission) -> None:
        self._by_team[entry.team].append(entry)
        self._places[entry.agent, entry.number] = entry.team, entry.team_number
