"""Reading a run, live or ended. Any number of readers may sit beside its engine."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pat_tui.domain.errors import BadInput
from pat_tui.domain.forum import Heading, Post
from pat_tui.domain.machine import Gpu, MachineSample
from pat_tui.domain.spec import RunSpec
from pat_tui.domain.status import RunStatus
from pat_tui.domain.teams import Member
from pat_tui.store.activity import Bookmark, Event, read_activity
from pat_tui.store.database import open_for_reading
from pat_tui.store.folder import RunFolder
from pat_tui.store.standings import read_status

_HEADING = "number, coalesce(agent, 'operator'), title, score, reply_to"


class Reader:
    """Blocking, and safe to call from any thread. Each call sees one moment of the run."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self._db = open_for_reading(run)
        self._lock = threading.Lock()
        with self._snapshot() as db:
            self.spec = RunSpec.model_validate_json(
                db.execute("SELECT spec FROM run").fetchone()[0]
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

    def status(self) -> RunStatus:
        # An engine stores its ending before it unlocks. Asking in the other order could take a
        # run that has just finished for one that crashed.
        live = self.run.has_engine()
        with self._snapshot() as db:
            return read_status(db, self.run, self.spec, live)

    def activity(self, since: Bookmark) -> tuple[list[Event], Bookmark]:
        with self._snapshot() as db:
            return read_activity(db, since)

    def members(self) -> list[Member]:
        with self._snapshot() as db:
            rows = db.execute(
                "SELECT a.id, (SELECT team FROM memberships WHERE agent = a.id "
                "ORDER BY id DESC LIMIT 1), seed FROM agents a ORDER BY a.rowid"
            )
            return [Member(*row) for row in rows]

    def headings(self, team: str, after: int = 0) -> list[Heading]:
        with self._snapshot() as db:
            rows = db.execute(
                f"SELECT {_HEADING} FROM posts WHERE team = ? AND number > ? ORDER BY number",
                (team, after),
            )
            return [Heading(*row) for row in rows]

    def post(self, team: str, number: int) -> Post | None:
        with self._snapshot() as db:
            row = db.execute(
                f"SELECT {_HEADING}, body FROM posts WHERE team = ? AND number = ?", (team, number)
            ).fetchone()
        return Post(team, Heading(*row[:-1]), row[-1]) if row else None

    def machine(self, count: int = 1) -> list[MachineSample]:
        """The newest `count` readings, oldest first."""
        with self._snapshot() as db:
            rows = db.execute(
                "SELECT cpu_percent, memory_used, memory_total, gpus FROM machine_samples "
                "ORDER BY id DESC LIMIT ?",
                (count,),
            ).fetchall()
        return [
            MachineSample(cpu, used, total, tuple(Gpu(**gpu) for gpu in json.loads(gpus)))
            for cpu, used, total, gpus in reversed(rows)
        ]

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
            except sqlite3.DatabaseError as error:
                raise BadInput(
                    f"cannot read {self.run.database}: {error}",
                    "Restore the whole run folder from a copy.",
                ) from None
            finally:
                self._db.rollback()
