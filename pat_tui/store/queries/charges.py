"""What a run has spent, from its charges."""

import sqlite3

from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.inference.money import Spending

_SPENT = """
SELECT (SELECT dollars FROM spent), (SELECT total(dollars) FROM charges WHERE NOT confirmed)
"""


def read_spending(db: sqlite3.Connection, spec: RunSpec) -> Spending | None:
    """None for a run with no prices. Runs from before there were charges have none."""
    if not spec.model.prices:
        return None
    dollars, unconfirmed = db.execute(_SPENT).fetchone()
    latest = db.execute("SELECT dollars, reached, at FROM caps ORDER BY id DESC").fetchone()
    cap, reached, at = latest or (spec.cap, False, None)
    return Spending(round(dollars, 9), round(unconfirmed, 9), cap, bool(reached), at)
