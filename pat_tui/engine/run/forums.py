"""The forums of a run's teams. Titles are kept in memory, and bodies only in the database."""

from collections.abc import Sequence, Set
from dataclasses import replace

from pat_tui.domain.experiment.forum import Heading, Post
from pat_tui.domain.experiment.steering import DesiredState
from pat_tui.store.reader import Reader
from pat_tui.store.writer import Writer


class Forums:
    """`team` must be the agent's own. It never comes from anything that an agent wrote."""

    def __init__(self, reader: Reader, writer: Writer, desired: DesiredState) -> None:
        self._reader = reader
        self._writer = writer
        self._desired = desired
        self._authors_have_read = reader.spec.agent_version > 1
        self._headings: dict[str, list[Heading]] = {}
        self._attached: set[tuple[str, int | None]] = set()
        self._read: dict[str, dict[str, set[int]]] = {}
        for team in desired.teams:
            self.load(team)

    def load(self, team: str) -> None:
        """Reads a team's forum from the store."""
        self._headings[team], self._read[team] = [], self._reader.posts_read(team)
        for heading in self._reader.headings(team):
            self._add(team, heading)

    def members(self, team: str) -> list[str]:
        return self._desired.members(team)

    def manager_of(self, team: str) -> str | None:
        return self._desired.manager_of(team)

    def count(self, team: str) -> int:
        return len(self._headings[team])

    def is_attached(self, team: str, submission: int) -> bool:
        return (team, submission) in self._attached

    def read_by(self, team: str, agent: str) -> Set[int]:
        return self._read[team][agent]

    def post(self, team: str, draft: Heading, body: str) -> Post:
        """Adds a post, and gives it its id. The caller must store it before its next await."""
        heading = replace(draft, id=self.count(team) + 1)
        self._add(team, heading)
        return Post(team, heading, body)

    def headings(self, team: str) -> Sequence[Heading]:
        return self._headings[team]

    async def fetch(self, team: str, number: int) -> Post:
        body = await self._writer.post_body(team, number)
        return Post(team, self._headings[team][number - 1], body)

    def mark_read(self, team: str, agent: str, number: int) -> None:
        self._read[team][agent].add(number)

    def _add(self, team: str, heading: Heading) -> None:
        self._headings[team].append(heading)
        self._attached.add((team, heading.attached))
        if self._authors_have_read:
            self.mark_read(team, heading.author, heading.id)
