"""The rules of a team's forum."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

OPERATOR = "operator"  # the author of a post that no agent wrote
LARGE_TEAM = 64
NEWEST_TITLES = 100


@dataclass(frozen=True)
class Heading:
    """What the forum's list shows of a post."""

    id: int
    author: str
    title: str
    score: float | None  # the author's best at the time of posting
    reply_to: int | None
    attached: int | None = None  # a submission of the author's, by its number in the team


@dataclass(frozen=True)
class Post:
    team: str
    heading: Heading
    body: str


@dataclass(frozen=True)
class Read:
    team: str
    post: int


def listed(headings: Sequence[Heading], team_size: int, read: Container[int]) -> list[Heading]:
    """The headings that an agent sees: all, or in a large team the newest and the unread."""
    if team_size < LARGE_TEAM:
        return list(headings)
    older = len(headings) - NEWEST_TITLES
    return [heading for heading in headings if heading.id > older or heading.id not in read]
