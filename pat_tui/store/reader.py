"""Reading a run, live or ended. Any number of readers may sit beside its engine."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.forum import Heading, Post
from pat_tui.domain.experiment.history import PastSubmission, PastTurn, SavedContext
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.status import RunStatus
from pat_tui.domain.experiment.steering import DesiredState
from pat_tui.domain.inference.chat import Message
from pat_tui.domain.machine import Gpu, MachineSample, ServingSample
from pat_tui.store.database import open_for_reading
from pat_tui.store.folder import RunFolder
from pat_tui.store.queries import history, posts, progress
from pat_tui.store.queries.accounts import Account, Intervention, read_accounts, read_interventions
from pat_tui.store.queries.activity import Bookmark, Event, read_activity, read_bookmark
from pat_tui.store.queries.standings import read_status
from pat_tui.store.queries.trajectories import RunTrajectories, read_trajectories

_GPUS = TypeAdapter(tuple[Gpu, ...])
_SERVING = TypeAdapter(ServingSample)


class Reader:
    """Blocking, and safe to call from any thread. Each call sees one moment of the run."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self._db = open_for_reading(run)
        self._lock = threading.Lock()
        try:
            with self._snapshot() as db:
                (spec,) = db.execute("SELECT spec FROM run").fetchone()
                self.spec = RunSpec.model_validate_json(spec)
        except BaseException:
            self._db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def status(self) -> RunStatus:
        # An engine stores its ending before it unlocks. Asking in the other order could take a
        # run that has just finished for one that crashed.
        live = self.run.has_engine()
        with self._snapshot() as db:
            return read_status(db, self.run, self.spec, live)

    def bookmark(self) -> Bookmark:
        """For a follower that wants only what happens from now on."""
        with self._snapshot() as db:
            return read_bookmark(db)

    def activity(self, since: Bookmark) -> tuple[list[Event], Bookmark]:
        with self._snapshot() as db:
            return read_activity(db, since)

    def accounts(self) -> list[Account]:
        with self._snapshot() as db:
            return read_accounts(db)

    def interventions(self) -> list[Intervention]:
        with self._snapshot() as db:
            return read_interventions(db)

    def trajectories(self, *, every_turn: bool = True) -> RunTrajectories:
        with self._snapshot() as db:
            return read_trajectories(db, self.spec, every_turn=every_turn)

    def desired(self) -> DesiredState:
        commands = (intervention.command for intervention in self.interventions())
        teams = {member.agent: member.team for member in self.spec.members}
        return DesiredState(teams, commands, forum=self.spec.forum)

    def memory(self, agent: str) -> SavedContext:
        with self._snapshot() as db:
            return history.read_memory(db, agent)

    def opening(self, agent: str) -> list[Message]:
        with self._snapshot() as db:
            return history.read_opening(db, agent)

    def turns(self, agent: str, first: int = 1, last: int = 2**62) -> list[PastTurn]:
        with self._snapshot() as db:
            return history.read_turns(db, agent, first, last)

    def submissions(self, agent: str) -> list[PastSubmission]:
        with self._snapshot() as db:
            return history.read_submissions(db, agent)

    def posts_read(self, team: str) -> dict[str, set[int]]:
        """By agent."""
        read: dict[str, set[int]] = defaultdict(set)
        with self._snapshot() as db:
            for agent, post in db.execute("SELECT agent, post FROM reads WHERE team = ?", (team,)):
                read[agent].add(post)
        return read

    def generating(self) -> set[str]:
        """The agents that the model was answering at the engine's last reading."""
        with self._snapshot() as db:
            return set(progress.read_generating(db))

    def steps(self) -> dict[str, progress.Step]:
        """By agent."""
        with self._snapshot() as db:
            return progress.read_steps(db)

    def scores(self, after: int = 0) -> list[progress.Score]:
        """In the order of their ids, from the one that follows `after`."""
        with self._snapshot() as db:
            return progress.read_scores(db, after)

    def team_tokens(self) -> dict[str, int]:
        """What was generated in each team, even by agents that have since left it."""
        with self._snapshot() as db:
            return dict(db.execute("SELECT id, tokens FROM teams"))

    def headings(self, team: str, after: int = 0) -> list[Heading]:
        return [listing.heading for listing in self.listings(team, after)]

    def listings(self, team: str, after: int = 0) -> list[posts.Listing]:
        with self._snapshot() as db:
            return posts.read_listings(db, team, after)

    def search(self, words: Sequence[str], most: int) -> list[posts.Listing]:
        """The newest posts of any team that hold every one of the words."""
        with self._snapshot() as db:
            return posts.search_posts(db, words, most)

    def read_counts(self, team: str) -> dict[int, int]:
        """By post."""
        with self._snapshot() as db:
            query = "SELECT post, count(*) FROM reads WHERE team = ? GROUP BY post"
            return dict(db.execute(query, (team,)))

    def readings(self, team: str, number: int) -> list[posts.PostRead]:
        with self._snapshot() as db:
            return posts.read_readings(db, team, number, self.spec.direction)

    def post(self, team: str, number: int) -> Post | None:
        with self._snapshot() as db:
            row = db.execute(
                f"SELECT {posts.HEADING}, body FROM posts WHERE team = ? AND number = ?",
                (team, number),
            ).fetchone()
        return Post(team, Heading(*row[:-1]), row[-1]) if row else None

    def machine(self, count: int = 1, after: float = 0.0) -> list[MachineSample]:
        """The newest `count` readings, oldest first, less any taken by the time `after`."""
        with self._snapshot() as db:
            rows = db.execute(
                "SELECT cpu_percent, memory_used, memory_total, gpus, serving, at "
                "FROM machine_samples ORDER BY id DESC LIMIT ?",
                (count,),
            ).fetchall()
        return [
            MachineSample(
                cpu, used, total, _GPUS.validate_json(gpus), _SERVING.validate_json(serving), at
            )
            for cpu, used, total, gpus, serving, at in reversed(rows)
            if at > after
        ]

    def stopping(self) -> bool:
        """Whether an engine has been told to stop, and is still cleaning up."""
        with self._snapshot() as db:
            row = db.execute(
                "SELECT 1 FROM commands WHERE action = 'stop' AND target IS NULL "
                "AND at >= (SELECT max(at) FROM engines)"
            ).fetchone()
        return bool(row) and self.run.has_engine()

    def socket(self) -> Path | None:
        """Where the live engine listens, if there is one."""
        if not self.run.has_engine():
            return None
        with self._snapshot() as db:
            row = db.execute("SELECT socket, outcome FROM engines ORDER BY id DESC").fetchone()
        return Path(row[0]) if row and row[1] is None else None

    @contextmanager
    def _snapshot(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._db.execute("BEGIN")
                yield self._db
            except (sqlite3.DatabaseError, ValidationError) as error:
                raise BadInput(
                    f"cannot read {self.run.database}: {str(error).splitlines()[0]}",
                    "Restore the whole run folder from a copy.",
                ) from None
            finally:
                self._db.rollback()
