"""A row for each team, as a report reads it. `pat report` takes the file back."""

import csv
import re
from typing import TextIO

from pat_tui.analysis import TeamResult, team_results
from pat_tui.domain.text import plain
from pat_tui.store.folder import Folder

# A spreadsheet that is set to split at semicolons starts a cell after each.
_FORMULA = re.compile(r"""(^|;[ "]*)(?='*[-=+@])""")


def write_table(folder: Folder, file: TextIO) -> None:
    teams = team_results(folder.path)
    rows = [_row(team) for team in teams]
    taken = set(rows[0]) if rows else set()
    for row, team in zip(rows, teams, strict=True):
        row |= {f"metric {n}" if n in taken else n: value for n, value in team.metrics.items()}
    columns = list(dict.fromkeys(column for row in rows for column in row))
    writer = csv.writer(file, lineterminator="\n")
    for cells in (columns, *(map(row.get, columns) for row in rows)):
        writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in cells)


def _row(team: TeamResult) -> dict[str, str | float | None]:
    group, forum = team.group, team.forum
    return {
        "task": group.task,
        "label": group.setting,
        "team_size": group.team_size,
        "score": team.score,
        "direction": group.direction.value,
        "tokens": team.cost.tokens,
        "gpu_seconds": team.cost.gpu_seconds,
        "run": team.source,
        "team": team.team,
        "failed": None if team.left_out else int(team.failed),
        "left_out": team.left_out,
        "posts": forum.posts if forum else None,
        "reads": forum.reads if forum else None,
    }


def _inert(text: str) -> str:
    """On one line, and never a formula: a spreadsheet takes an apostrophe to mean text."""
    return _FORMULA.sub(r"\1'", " ".join(plain(text).split()))
