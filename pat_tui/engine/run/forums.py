"""The teams' forums. Titles are kept in memory, and bodies only in the run."""

from collections.abc import Callable, Sequence

from pat_tui.domain.experiment.forum import Heading, Post, listed
from pat_tui.domain.experiment.steering import DesiredState
from pat_tui.store.reader import Reader
from pat_tui.store.writer import Writer


class Forums:
    def __init__(self, reader: Reader, writer: Writer, desired: DesiredState) -> None:
        self._writer = writer
        self._desired = desired
        self._headings = {team: reader.headings(team) for team in desired.teams}
        self._read = {team: reader.posts_read(team) for team in desired.teams}

    def count(self, team: str) -> int:
        return len(self._headings[team])

    def post(
        self,
        team: str,
        author: str,
        title: str,
        body: str,
        reply_to: int | None = None,
        score: float | None = None,
    ) -> Post:
        """The caller must hand the post to the writer before it next waits for anything."""
        heading = Heading(self.count(team) + 1, author, title, score, reply_to)
        self._headings[team].append(heading)
        return Post(team, heading, body)

    def headings(self, team: str, agent: str) -> Sequence[Heading]:
        size = len(self._desired.members(team))
        return listed(self._headings[team], size, self._read[team][agent])

    async def read(self, team: str, agent: str, number: int) -> Post:
        self._read[team][agent].add(number)
        body = await self._writer.post_body(team, number)
        return Post(team, self._headings[team][number - 1], body)


class OwnForum:
    """An agent's only way to the forums: no call can name another team's."""

    def __init__(self, forums: Forums, agent: str, team: Callable[[], str]) -> None:
        self._forums = forums
        self._agent = agent
        self._team = team

    def __contains__(self, post: int) -> bool:
        return 1 <= post <= self._forums.count(self._team())

    def post(self, title: str, body: str, reply_to: int | None, score: float | None) -> Post:
        return self._forums.post(self._team(), self._agent, title, body, reply_to, score)

    def headings(self) -> Sequence[Heading]:
        return self._forums.headings(self._team(), self._agent)

    async def read(self, post: int) -> Post:
        return await self._forums.read(self._team(), self._agent, post)
