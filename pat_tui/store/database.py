"""Creating a run's database, upgrading it, and opening one for reading."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from importlib.resources import files

from pydantic import ValidationError

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.host.clock import CLOCK
from pat_tui.store.folder import RunFolder
from pat_tui.store.newer import refuse_newer_format, refuse_newer_settings

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"pat\0")

_MORE_AGENTS = """
UPDATE run SET spec = json_set(spec, '$.agents', :agents)
WHERE json_extract(spec, '$.agents') < :agents
"""


def create_database(run: RunFolder, spec: RunSpec) -> None:
    """Writes the settings, teams and budgets. The file appears whole or not at all."""
    draft = run.database.with_suffix(".new")
    for leftover in run.path.glob(f"{draft.name}*"):
        leftover.unlink()
    with closing(sqlite3.connect(draft)) as db:
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        db.executescript(f"BEGIN; {_script('schema.sql')} {_additions(1)}")
        db.execute(
            "INSERT INTO run VALUES (1, ?, ?, ?)",
            (CLOCK.now(), spec.direction == "maximize", spec.model_dump_json()),
        )
        _add_agents(db, spec)
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")
    draft.rename(run.database)


def update_database(run: RunFolder, spec: RunSpec) -> None:
    """Upgrades the format, and stores any teams that an extended sweep has added to `spec`."""
    open_for_reading(run).close()  # a newer format is refused untouched
    with closing(sqlite3.connect(run.database)) as db, db:
        upgrade(db)
        if db.execute(_MORE_AGENTS, {"agents": spec.agents}).rowcount:
            _add_agents(db, spec)


def upgrade(db: sqlite3.Connection) -> None:
    """Brings a database up to today's format, in one transaction."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if additions := _additions(version):
        db.executescript(f"BEGIN; {additions} PRAGMA user_version = {FORMAT_VERSION}; COMMIT")


def _script(name: str) -> str:
    return files("pat_tui.store").joinpath(name).read_text()


def _additions(version: int) -> str:
    """The statements that bring a database of this format up to today's."""
    return "".join(_script(f"schema-{n + 1}.sql") for n in range(version, FORMAT_VERSION))


def _add_agents(db: sqlite3.Connection, spec: RunSpec) -> None:
    known = {agent for (agent,) in db.execute("SELECT id FROM agents")}
    budget, now = spec.budget, CLOCK.now()
    for member in (member for member in spec.members if member.agent not in known):
        db.execute("INSERT OR IGNORE INTO teams (id) VALUES (?)", (member.team,))
        db.execute("INSERT INTO agents VALUES (?, ?)", (member.agent, member.seed))
        db.execute(
            "INSERT INTO memberships (at, agent, team, after_turn) VALUES (?, ?, ?, 0)",
            (now, member.agent, member.team),
        )
        db.execute(
            "INSERT INTO ledger (at, agent, kind, tokens, turns, seconds) "
            "VALUES (?, ?, 'grant', ?, ?, ?)",
            (now, member.agent, budget.tokens, budget.turns, budget.seconds),
        )


def open_for_reading(run: RunFolder) -> sqlite3.Connection:
    """Raises BadInput if the database is damaged, or is from a newer version of pat."""
    log = run.database.with_name(run.database.name + "-wal")
    if not os.path.exists(log):  # check it first in a mode that leaves no files in a refused run
        with suppress(sqlite3.DatabaseError):
            _connect(run, "immutable=1").close()
    try:
        try:
            return _connect(run, "mode=ro")
        except sqlite3.OperationalError:
            # Reading in WAL mode creates an index file, which fails in a read-only folder.
            if log.exists():
                raise
            return _connect(run, "immutable=1")
    except sqlite3.DatabaseError as error:
        raise BadInput(
            f"cannot read {run.database}: {error}",
            "Check its permissions, or restore the whole run folder from a copy.",
        ) from None


def _connect(run: RunFolder, mode: str) -> sqlite3.Connection:
    db = sqlite3.connect(
        f"{run.database.as_uri()}?{mode}", uri=True, isolation_level=None, check_same_thread=False
    )
    try:
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise sqlite3.DatabaseError("it is not a pat run")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version < 1:
            raise sqlite3.DatabaseError("it has no format number")
        refuse_newer_format(run.path, "run", version, FORMAT_VERSION)
        for (spec,) in db.execute("SELECT spec FROM run").fetchall():
            try:
                RunSpec.model_validate_json(spec)
            except ValidationError as error:
                refuse_newer_settings(run.path, "run", error)
        # Reading changes no file, so an older format gets its missing tables as temporary ones.
        db.executescript(re.sub("CREATE (?=TABLE|TRIGGER)", "CREATE TEMP ", _additions(version)))
    except BaseException:
        db.close()
        raise
    return db
