"""Teams' scores from a CSV file: a row for each team."""

import csv
import io
import re
import unicodedata
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import islice

from pat_tui.analysis.data.numerals import DecimalMark, marks_shown, readings
from pat_tui.analysis.data.outcomes import Cohort, Cost, ExcludedTeam, TeamOutcome
from pat_tui.analysis.data.prices import Prices
from pat_tui.analysis.render.wording import listed
from pat_tui.analysis.stats.score_pool import LARGEST
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.text import one_line
from pat_tui.domain.verdict import Direction

_TITLE_ROWS = 100
_DELIMITERS = ",;\t|"
_REQUIRED = ("team_size", "score")
_COSTS = ("tokens", "gpu_seconds", "dollars")
_COST_RANGE = (1e-12, 1e18)
_TEXTS = ("task", "label", "team", "direction", "left_out", "failed", "settings")
_COLUMNS = (*_REQUIRED, *_COSTS, *_TEXTS)
_SETTINGS = ("model", "temperature", "prompts", "forum", "harness", "budget", "context", "variant")
_TOTALS = ("total", "totals", "grandtotal", "sum", "average", "mean")
_GUARD = re.compile(r"""(^|;[ "]*)'(?='*[-=+@])""")
_DIRECTIONS = {
    spelling: direction
    for direction in Direction
    for spelling in (direction.value, direction.value[:3], direction.value.replace("z", "s"))
}


@dataclass(frozen=True)
class Row:
    task: str | None
    label: str | None
    team_size: int
    direction: Direction
    team: TeamOutcome | ExcludedTeam
    failed: bool
    settings: str


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    other_columns: list[str]
    warnings: list[str]


def parse_sheet(
    name: str, text: str, prices: Prices, direction: Direction, metric: str | None = None
) -> Sheet:
    """`direction` is for rows that give none. `metric` names one more column to read."""
    if text.count("\n") > limits.CSV_LINES:
        raise BadInput(f"{name} has over {limits.CSV_LINES:,} lines", "Delete the empty rows.")
    table = _Table(name, text, metric)
    sizes, scores = table.numbers("team_size"), table.numbers("score")
    costs = [table.numbers(column) for column in _COSTS]
    metrics = table.numbers(metric) if metric else [None] * len(sizes)
    texts = [list(map(_unguarded, table.texts(column))) for column in _TEXTS]
    rows = []
    for index, words in enumerate(zip(*texts, strict=True)):
        task, label, own_name, way, reason, failed, settings = words
        size, score, value = sizes[index], scores[index], metrics[index]
        if size is None or not (size.is_integer() and 1 <= size <= limits.CSV_TEAM_SIZE):
            wanted = f"a whole number from 1 to {limits.CSV_TEAM_SIZE:,}"
            raise table.fault(index, "team_size", wanted)
        if way and way.lower() not in _DIRECTIONS:
            raise table.fault(index, "direction", "maximize or minimize")
        tokens, gpu_seconds, dollars = (column[index] for column in costs)
        gpu_dollars = prices.of_gpu_time(gpu_seconds) if gpu_seconds else None
        cost = Cost(tokens, gpu_seconds or None, gpu_dollars, None, dollars)
        team = own_name or f"row {table.row_numbers[index]}"
        outcome: TeamOutcome | ExcludedTeam
        if reason or score is None:
            outcome = ExcludedTeam(name, team, reason or "its score is empty")
        else:
            held_out = {metric: value} if metric and value is not None else {}
            outcome = TeamOutcome(name, team, score, cost, held_out)
        own = _DIRECTIONS[way.lower()] if way else direction
        marked = failed.lower() in ("1", "true", "yes")
        rows.append(Row(task or None, label or None, int(size), own, outcome, marked, settings))
    if len({row.task is None for row in rows}) > 1:
        table.warnings.append(f"Some rows of {name} name no task. They form groups of their own.")
    return Sheet(rows, table.other_columns, table.warnings)


def cohorts_of(sheets: Sequence[Sheet]) -> list[Cohort]:
    cohorts: dict[Hashable, Cohort] = {}
    failure_scores: dict[Hashable, float] = {}
    directions: dict[str | None, Direction] = {}
    for row in (row for sheet in sheets for row in sheet.rows):
        if directions.setdefault(row.task, row.direction) is not row.direction:
            raise BadInput(
                f"{row.team.source}, {row.team.team}: the direction differs from its task's",
                "Give every row of a task the same direction.",
            )
        key = (row.task, row.label, row.team_size, row.settings)
        if key not in cohorts:
            cohorts[key] = Cohort(*key[:3], row.direction, settings=row.settings)
        cohort, team = cohorts[key], row.team
        if row.failed and isinstance(team, TeamOutcome) and team.score is not None:
            cohort.failure_score = failure_scores.setdefault(key, team.score)
            team = replace(team, score=None) if team.score == cohort.failure_score else team
        cohort.add(team)
    return list(cohorts.values())


class _Table:
    """The cells under a header. Rows are numbered as a spreadsheet shows them."""

    def __init__(self, name: str, text: str, metric: str | None) -> None:
        self._name = name
        self._delimiter, first, self._header = _find_header(name, text)
        self.warnings: list[str] = []
        self._places = self._find_columns([*_COLUMNS, *filter(None, [metric])])
        known = set(self._places.values())
        self.other_columns = [t for place, t in enumerate(self._header) if t and place not in known]
        absent = [_key(column) for column in _COLUMNS if column not in self._places]
        if suspects := [title for title in self.other_columns if _suspect(title, absent)]:
            self.warnings.append(
                f"In {name}, pat does not read {listed(suspects)}. Check the spelling; a setting "
                "that should keep teams apart belongs in the column label."
            )
        self.row_numbers: list[int] = []
        self._rows: list[list[str]] = []
        for number, cells in islice(_records(name, text, self._delimiter), first, None):
            if any(cells) and cells != self._header:  # joined files repeat their header
                self._add(number, cells)
        self._drop_totals()
        if not self._rows:
            raise BadInput(f"{name} has no rows under its header", "Add a row for each team.")
        numeric = [c for c in (*_REQUIRED, *_COSTS, metric) if c and c in self._places]
        self._readings = {column: self._read(column) for column in numeric}
        self._marks = {column: marks_shown(r.values()) for column, r in self._readings.items()}

    def texts(self, column: str) -> list[str]:
        if (place := self._places.get(column)) is None:
            return [""] * len(self._rows)
        return [cells[place] if place < len(cells) else "" for cells in self._rows]

    def numbers(self, column: str) -> list[float | None]:
        cells = self.texts(column)
        values: dict[str, float | None] = {"": None}
        for index, cell in enumerate(cells):
            if cell not in values:
                values[cell] = self._number(index, column, self._readings[column][cell])
        return [values[cell] for cell in cells]

    def fault(self, index: int, column: str, wanted: str) -> BadInput:
        cell = one_line(self.texts(column)[index], 40)
        found = f'"{cell}"' if cell else "an empty cell"
        return BadInput(
            f"{self._place(index, column)}: {found} is not {wanted}",
            "Correct the cell, or delete the row if it is not a team.",
        )

    def _place(self, index: int, column: str) -> str:
        title = one_line(self._header[self._places[column]], 40)
        return f"{self._name}, row {self.row_numbers[index]}, column {title}"

    def _find_columns(self, columns: Sequence[str]) -> dict[str, int]:
        keys = list(map(_key, self._header))
        for column in columns:
            if keys.count(_key(column)) > 1:
                raise BadInput(f"{self._name} has two columns named {column}", "Remove one.")
        return {column: keys.index(_key(column)) for column in columns if _key(column) in keys}

    def _add(self, number: int, cells: list[str]) -> None:
        if len(cells) > len(self._header):
            raise BadInput(
                f"{self._name}, row {number}, column {len(cells)} has a value but no heading",
                f"Give it one. A number or name that holds {self._delimiter!r} needs quotes.",
            )
        if len(self._rows) == limits.CSV_ROWS:
            raise BadInput(
                f"{self._name} has over {limits.CSV_ROWS:,} rows", "Report a task at a time."
            )
        self.row_numbers.append(number)
        self._rows.append(cells)

    def _drop_totals(self) -> None:
        """A last row of sums can look like one more team, of a task that is called Total."""
        firsts = [next(filter(None, cells)) for cells in self._rows]
        while len(firsts) > 1 and _key(title := firsts.pop()) in _TOTALS and title not in firsts:
            self._rows.pop()
            number = self.row_numbers.pop()
            self.warnings.append(f"{self._name}, row {number} ({title}) is not read as a team.")

    def _read(self, column: str) -> dict[str, dict[DecimalMark, float]]:
        unit = "$ " if column == "dollars" else ""
        return {cell: readings(cell.strip(unit)) for cell in set(self.texts(column))}

    def _number(self, index: int, column: str, meanings: Mapping[DecimalMark, float]) -> float:
        if not meanings:
            raise self.fault(index, column, "a number")
        values = set(meanings.values())
        value = values.pop() if len(values) == 1 else meanings[self._mark(index, column)]
        least, most = _COST_RANGE if column in _COSTS else (-LARGEST, LARGEST)
        if value and not least <= value <= most:
            raise self.fault(index, column, f"a number from {least:g} to {most:g}")
        return value

    def _mark(self, index: int, column: str) -> DecimalMark:
        """For a cell such as 1,234: what its column shows, or else the file, or its delimiter."""
        cell = self.texts(column)[index]
        shown = self._marks[column] or set().union(*self._marks.values())
        if len(shown) == 1:
            return next(iter(shown))
        written: DecimalMark = "," if "," in cell else "."
        if not shown and column in ("tokens", "team_size"):  # counts have no decimals
            return "." if written == "," else ","
        if not shown and (written == ",") == (self._delimiter == ";"):
            return written
        raise BadInput(
            f'{self._place(index, column)}: the mark in "{cell}" may be for decimals or thousands',
            "Write the numbers with no thousands separator, and this one with a fourth decimal.",
        )


def _key(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.casefold())


def _suspect(title: str, absent: Sequence[str]) -> bool:
    """Whether ignoring this column could pool teams that differ, or lose their costs."""
    return _key(title) in _SETTINGS or bool(get_close_matches(_key(title), absent, 1, 0.8))


def _unguarded(text: str) -> str:
    """Exports put an apostrophe before text that a spreadsheet would take for a formula."""
    return _GUARD.sub(r"\1", text) if "'" in text else text


def _records(name: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's number, and its cells without their padding or any empty ones at the end."""
    number = 0
    try:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for number, record in enumerate(reader, start=1):
            if len(record) > limits.CSV_COLUMNS:
                cause = f"{name}, row {number} has over {limits.CSV_COLUMNS:,} columns"
                raise BadInput(cause, "Give each team a row of its own.")
            cells = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in record]
            if record and "\n" in record[-1]:
                _check_quotes(name, number, text, record[-1])
            while cells and not cells[-1]:
                cells.pop()
            yield number, cells
    except csv.Error as error:
        raise BadInput(f"{name}, row {number + 1}: {error}", "Check its quotes.") from None


def _check_quotes(name: str, number: int, text: str, cell: str) -> None:
    """The csv module lets a quote that is never closed swallow the rest of the file."""
    if text.endswith(cell.replace('"', '""')):
        raise BadInput(f"{name}, row {number}: a quote is never closed", "Close or remove it.")


def _find_header(name: str, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the number and cells of the first row that names the required columns."""
    top = "\n".join(text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS])
    titles: list[str] = []
    fault: BadInput | None = None
    for delimiter in _DELIMITERS:
        try:
            for number, cells in _records(name, top, delimiter):
                if set(map(_key, _REQUIRED)) <= set(map(_key, cells)):
                    return delimiter, number, cells
                titles += cells
        except BadInput as error:  # it may be the wrong delimiter that makes the quotes look wrong
            fault = fault or error
    keys = {_key(title): title for title in titles}
    missing = [column for column in _REQUIRED if _key(column) not in keys] or list(_REQUIRED)
    near = [keys[k] for column in missing for k in get_close_matches(_key(column), keys, 1, 0.7)]
    raise fault or BadInput(
        f"{name} has no header row with {listed(missing)}",
        f"Rename {listed(near)}?"
        if near
        else "A CSV file needs the columns team_size and score, and a row for each team.",
    )
