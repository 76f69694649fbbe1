"""Curves from CSV files that have a row for each improvement and for each team's end."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pat_tui.analysis.data.csv_table import CsvShape, CsvTable
from pat_tui.analysis.data.spreadsheet import DIRECTIONS
from pat_tui.analysis.data.team_curves import BudgetUnit, Improvement, TeamCurve
from pat_tui.analysis.planning.pilot import Pilot
from pat_tui.analysis.render.wording import listed
from pat_tui.analysis.stats.score_pool import LARGEST
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.units import format_score
from pat_tui.domain.verdict import Direction

_SHAPE = CsvShape(("team", "team_size", "spent", "score"), "each improvement and each team's end")
_SETTINGS = ("task", "label", "settings", "model")
_MOST_TURNS = 1000  # an agent that spent more than this is taken to have counted tokens


class _CurveRow(NamedTuple):
    spent: float
    score: float | None


def pilot_of_files(
    files: Sequence[tuple[str, str]],
    *,
    minimize: bool = False,
    unit: BudgetUnit | None = None,
    failure_score: float | None = None,
) -> Pilot:
    """`files` holds each file's name and text. A file that is given twice counts once."""
    texts, numbers = ("team", "direction", *_SETTINGS), ("team_size", "spent", "score")
    names = {text: name for name, text in files}
    tables = [CsvTable(name, text, texts, numbers, _SHAPE) for text, name in names.items()]
    _check_settings(tables)
    direction = _direction(tables, minimize)
    curves = tuple(curve for table in tables for curve in _curves(table, direction))
    notes = [warning for table in tables for warning in table.warnings]
    notes += [note for table in tables for note in _spelling_notes(table)]
    if unit is None:
        unit = _likely_unit(curves)
        notes.append(f"The column spent is taken to be in {unit}. If it is not, give --unit.")
    if failure_score is None:
        firsts = (curve.improvements[0].score for curve in curves if curve.improvements)
        failure_score = max((0.0, *firsts), key=direction.rank)
        if failure_score:
            notes.append(
                f"A run with no valid score counts as {format_score(failure_score)}, the worst "
                "score recorded. To change that, give --failure-score."
            )
    longest = max(curve.end for curve in curves)
    cut_short = [
        c for c in curves if c.improvements and longest > c.end == c.improvements[-1].spent
    ]
    if len(cut_short) > len(curves) / 2:
        notes.append(
            "Most teams' last row is an improvement, and nothing after it is known. If they went "
            "on, add a row for each team's end."
        )
    task = tables[0].texts("task")[0] or None
    return Pilot(curves, unit, direction, failure_score, task=task, notes=tuple(notes))


def _check_settings(tables: Sequence[CsvTable]) -> None:
    for column in _SETTINGS:
        values = sorted({value for table in tables for value in table.texts(column)} - {""})
        if len(values) > 1:
            raise BadInput(
                f"the column {column} has {listed(values)}, and unlike teams are not pooled",
                f"Plan from the rows of one {column}, or remove the column if they are alike.",
            )


def _direction(tables: Sequence[CsvTable], minimize: bool) -> Direction:
    found = {Direction.MINIMIZE} if minimize else set()
    for table in tables:
        for row, cell in zip(table.rows, table.texts("direction"), strict=True):
            if cell and cell.lower() not in DIRECTIONS:
                raise table.bad_cell(row, "direction", "is not maximize or minimize")
            found.update([DIRECTIONS[cell.lower()]] if cell else [])
    if len(found) > 1:
        raise BadInput(
            "the column direction says maximize, and another row or --minimize says minimize",
            "Give every row the same direction.",
        )
    return found.pop() if found else Direction.MAXIMIZE


def _curves(table: CsvTable, direction: Direction) -> Iterator[TeamCurve]:
    """A name may serve once for each team size, as in the cells of a sweep."""
    teams: dict[tuple[int, str], list[_CurveRow]] = defaultdict(list)
    columns = (
        table.texts("team"),
        table.numbers("team_size", -LARGEST, LARGEST),
        table.numbers("spent", 1e-6, 1e15),
        table.numbers("score", -LARGEST, LARGEST),
    )
    for row, team, size, spent, score in zip(table.rows, *columns, strict=True):
        if not team:
            raise table.bad_cell(row, "team", "is not a team's name")
        if size is None or not (size.is_integer() and 1 <= size <= limits.CSV_TEAM_SIZE):
            problem = f"is not a whole number from 1 to {limits.CSV_TEAM_SIZE:,}"
            raise table.bad_cell(row, "team_size", problem)
        if spent is None:
            raise table.bad_cell(row, "spent", "is not a number")
        teams[int(size), _team_key(team)].append(_CurveRow(spent, score))
    for (members, name), rows in teams.items():
        rows.sort(key=lambda row: (row.spent, direction.rank(row.score)))
        best: list[Improvement] = []
        for at, value in rows:
            if value is not None and direction.beats(value, best[-1].score if best else None):
                # A file does not say when the turn began, so no round sees a score early.
                best.append(Improvement(math.nextafter(at, -math.inf), at, value))
        yield TeamCurve(name, members, tuple(best), rows[-1].spent)


def _team_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _spelling_notes(table: CsvTable) -> Iterator[str]:
    keys = {name: _team_key(name) for name in sorted(set(table.texts("team")))}
    counts = Counter(keys.values())
    if alike := [name for name, key in keys.items() if counts[key] > 1]:
        yield (
            f"In {table.name}, names that differ only in case or a full stop are read as one "
            f"team: {listed(alike)}."
        )


def _likely_unit(curves: Sequence[TeamCurve]) -> BudgetUnit:
    if max(curve.end for curve in curves) > _MOST_TURNS:
        return "tokens"
    amounts = (at for c in curves for at in (c.end, *(each.spent for each in c.improvements)))
    return "turns" if all(at.is_integer() for at in amounts) else "seconds"
