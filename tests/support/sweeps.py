"""Using `pat sweep` in a lab. The sweep's folder is the lab's `run_folder`."""

import json
import sqlite3
from contextlib import closing


def sweep_arguments(lab, server, *more, **options):
    return ["sweep", *lab.arguments(server, **options)[1:], *more]


def sweep(lab, server, *more, status=0, **options):
    return lab.pat(*sweep_arguments(lab, server, *more, **options), status=status)


def cells(lab):
    """Each one's status, by name."""
    return {cell["run"].rpartition("/")[2]: cell for cell in lab.status()["cells"]}


def rows(lab, query):
    """Of every cell, each after the cell's name."""
    found = []
    for database in sorted(lab.run_folder.glob("*/run.db")):
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as db:
            found += [(database.parent.name, *row) for row in db.execute(query)]
    return found


def report(lab, *sources):
    return json.loads(lab.pat("report", *(sources or [lab.run_folder]), "--json").stdout)
