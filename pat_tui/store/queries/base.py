"""What all queries share: the connection and its transactions.

Queries select columns in the order of their result type's fields, so `Kind(*row)` converts a row.
Looking columns up by name, with sqlite3.Row, doubles the time to read a large run's status.
"""

import math
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

from pydantic import ValidationError

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.store.database import open_for_reading
from pat_tui.store.folder import RunFolder

_PARENT = "SELECT parent, at, turns FROM inheritances WHERE agent = ?"


class Ancestor(NamedTuple):
    """An agent whose history, up to this time and this turn, is part of another's."""

    agent: str
    until: float = math.inf
    last_turn: int = 2**62


class Queries:
    """A read-only connection to a run's database. Subclasses add the queries."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self._connect()
        self._lock = threading.RLock()
        try:
            with self._transaction() as db:
                (spec,) = db.execute("SELECT spec FROM run").fetchone()
                self.spec = RunSpec.model_validate_json(spec)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _connect(self) -> None:
        self._db = open_for_reading(self.run)
        # An older format is read through temporary tables, which others' writes do not update.
        has_copies = self._db.execute("SELECT 1 FROM sqlite_temp_master").fetchone()
        self._copied_version = self._data_version() if has_copies else None

    def _data_version(self) -> object:
        return self._db.execute("PRAGMA data_version").fetchone()

    def _lineage(self, agent: str) -> list[Ancestor]:
        """The agent itself, then its parent if it is in a fork, then that one's parent."""
        lineage = [Ancestor(agent)]
        while rows := self._rows(_PARENT, lineage[-1].agent):
            lineage.append(Ancestor(*rows[0]))
        return lineage

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Every query inside the block sees the same moment of the run. Blocks can be nested."""
        with self._lock:
            outermost = not self._db.in_transaction
            try:
                if (
                    outermost
                    and (copied := self._copied_version)
                    and copied != self._data_version()
                ):
                    stale = self._db
                    self._connect()
                    stale.close()
                if outermost:
                    self._db.execute("BEGIN")
                yield self._db
            except (sqlite3.DatabaseError, ValidationError) as error:
                raise BadInput(
                    f"cannot read {self.run.database}: {str(error).splitlines()[0]}",
                    "Restore the whole run folder from a copy.",
                ) from None
            finally:
                if outermost:
                    self._db.rollback()
