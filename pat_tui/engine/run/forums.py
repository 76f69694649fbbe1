"""The forums of a run's teams. Titles are kept in memory, and bodies only in the database."""

from collections.abc import Sequence

from pat_tui.domain.experiment.forum import Heading, Post, listed
from pat_tui.domain.experiment.steering import DesiredState
from pat_tui.store.reader import Reader
from pat_tui.store.writer import Writer


class Forums:
    """`team` must be the agent's own. It never comes from anything that an agent wrote."""

    def __init__(self, reader: Reader, writer: Writer, desired: DesiredState) -> None:
        self._writer = writer
        self._desired = desired
        self._headings = {team: reader.headings(team) for team in desired.teams}
        self._read = {team: reader.posts_read(team) for team in desired.teams}

    def has_post(self, team: str, number: int) -> bool:
        return 1 <= number <= len(self._headings[team])

    def post(
        self, team: str, author: str, title: str, body: str, to: int | None, score: float | None
    ) -> Post:
        """Adds a post, in reply `to` another. The caller must store it before its next await."""
        heading = Heading(len(self._headings[team]) + 1, author, title, score, to)
        self._headings[team].append(heading)
        return Post(team, heading, body)

    def headings(self, team: str, agent: str) -> Sequence[Heading]:
        size = len(self._desired.members(team))
        return listed(self._headings[team], size, self._read[team][agent])

    async def read(self, team: str, agent: str, number: int) -> Post:
        self._read[team][agent].add(number)
        body = await self._writer.post_body(team, number)
        return Post(team, self._headings[team][number - 1], body)
