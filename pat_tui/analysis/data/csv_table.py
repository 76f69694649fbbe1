"""The cells of a CSV file as a spreadsheet saves it, by row number and column name."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from pat_tui.analysis.data.numerals import NumberColumn
from pat_tui.analysis.render.wording import listed
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.text import one_line

_TOTALS = ("total", "totals", "grandtotal", "sum", "average", "mean")
_HEADER_WITHIN_LINES = 100
_DELIMITERS = ",;\t|"
# The heading team_size in any spelling, with its quotes and the delimiters on either side of it.
_EDGE = f"(?:[{_DELIMITERS}]|^|$)"
_PADDING = rf"[^\w\n{_DELIMITERS}]{{0,99}}"
_SIZE_HEADING = re.compile(rf"(?im){_EDGE}{_PADDING}team[\W_]{{0,9}}size{_PADDING}{_EDGE}")


class CsvShape(NamedTuple):
    """The columns that a kind of file needs, which include team_size, and what a row stands for."""

    required: tuple[str, ...]
    row: str


_TEAM_ROWS = CsvShape(("team_size", "score"), "each team")


def heading_key(heading: str) -> str:
    """One spelling for team_size, Team Size and TEAMSIZE."""
    return re.sub(r"[\W_]+", "", heading.casefold())


class CsvTable:
    """The rows under a file's header, by the numbers that a spreadsheet shows beside them.

    It reads the columns named in `texts` and `numbers`. One that the file lacks has empty cells.
    """

    def __init__(
        self,
        name: str,
        text: str,
        texts: Sequence[str],
        numbers: Sequence[str],
        shape: CsvShape = _TEAM_ROWS,
    ) -> None:
        if text.count("\n") > limits.CSV_LINES:
            raise BadInput(f"{name} has over {limits.CSV_LINES:,} lines", "Delete the empty rows.")
        self.name = name
        self.warnings: list[str] = []
        self._delimiter, self._header, self.rows = _read(name, text, shape)
        self._drop_totals()
        keys = list(map(heading_key, self._header))
        self.columns: dict[str, int] = {}
        for column in (*numbers, *texts):
            if keys.count(key := heading_key(column)) > 1:
                raise BadInput(f"{name} has two columns named {column}", "Remove one.")
            if key in keys:
                self.columns[column] = keys.index(key)
        known = self.columns.values()
        self.other_headings = [h for i, h in enumerate(self._header) if h and i not in known]
        self._numbers = {c: NumberColumn(c, self.texts(c)) for c in numbers}
        self._marks = {mark for column in self._numbers.values() for mark in column.decimal_marks}

    def texts(self, column: str) -> list[str]:
        if (index := self.columns.get(column)) is None:
            return [""] * len(self.rows)
        return [cells[index] if index < len(cells) else "" for cells in self.rows.values()]

    def numbers(self, column: str, least: float, most: float) -> list[float | None]:
        """None for an empty cell. Any number but zero must be from `least` to `most`."""
        cells = self.texts(column)
        values: dict[str, float | None] = {"": None}
        for row, cell in zip(self.rows, cells, strict=True):
            if cell not in values:
                values[cell] = value = self._number(row, column, cell)
                if value and not least <= value <= most:
                    raise self.bad_cell(row, column, f"is not a number from {least:g} to {most:g}")
        return [values[cell] for cell in cells]

    def bad_cell(self, row: int, column: str, problem: str) -> BadInput:
        cell = self.texts(column)[list(self.rows).index(row)]
        found = f'"{one_line(cell, 40)}"' if cell else "an empty cell"
        fix = "Correct the cell, or delete the row if it is not a team."
        return BadInput(f"{self._where(row, column)}: {found} {problem}", fix)

    def _number(self, row: int, column: str, cell: str) -> float:
        if not (readings := self._numbers[column].readings[cell]):
            raise self.bad_cell(row, column, "is not a number")
        if (value := self._numbers[column].value(cell, self._marks, self._delimiter)) is None:
            small, large = sorted(readings.values(), key=abs)
            raise BadInput(
                f'{self._where(row, column)}: the mark in "{one_line(cell, 40)}" may be for '
                "decimals or thousands",
                f"Write it as {small:.4f} or as {large:.0f}, and use one decimal mark throughout.",
            )
        return value

    def _where(self, row: int, column: str) -> str:
        return f"{self.name}, row {row}, column {one_line(self._header[self.columns[column]], 40)}"

    def _drop_totals(self) -> None:
        """A last row of sums would pass for one more team, of a task that is called Total."""
        firsts = [next(filter(None, cells)) for cells in self.rows.values()]
        while heading_key(title := firsts.pop()) in _TOTALS and firsts and title not in firsts:
            row, _ = self.rows.popitem()
            self.warnings.append(f"{self.name}, row {row} ({title}) is not read as a team.")


def _read(name: str, text: str, shape: CsvShape) -> tuple[str, list[str], dict[int, list[str]]]:
    """The delimiter, the header, and the rows under it that are not empty."""
    top = "\n".join(text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES])
    try:
        # Title rows and decimal commas would mislead the sniffer, so it sees only this heading.
        delimiter = csv.Sniffer().sniff(_SIZE_HEADING.findall(top)[-1], _DELIMITERS).delimiter
    except (IndexError, csv.Error):
        raise _no_header(name, top, shape) from None
    records = _records(name, text, delimiter)
    for _, header in islice(records, _HEADER_WITHIN_LINES):
        if set(map(heading_key, shape.required)) <= set(map(heading_key, header)):
            break
    else:
        raise _no_header(name, top, shape)
    rows: dict[int, list[str]] = {}
    for row, cells in records:
        if len(cells) > len(header):
            raise BadInput(
                f"{name}, row {row}, column {len(cells)} has a value but no heading",
                f"Give it one. A number or name that holds {delimiter!r} needs quotes.",
            )
        if cells and cells != header:  # files that were joined repeat their header
            rows[row] = cells
        if len(rows) > limits.CSV_ROWS:
            raise BadInput(f"{name} has over {limits.CSV_ROWS:,} rows", "Report a task at a time.")
    if not rows:
        raise BadInput(f"{name} has no rows under its header", f"Add a row for {shape.row}.")
    return delimiter, header, rows


def _records(name: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's number, and its cells without their padding or any empty ones at the end."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    row = 0
    try:
        for row, record in enumerate(reader, start=1):
            if len(record) > limits.CSV_COLUMNS:
                cause = f"{name}, row {row} has over {limits.CSV_COLUMNS:,} columns"
                raise BadInput(cause, "Give each team a row of its own.")
            # An open quote swallows the rest of the file. Strict mode would also refuse "a" , "b".
            if record and "\n" in record[-1] and text.endswith(record[-1].replace('"', '""')):
                raise BadInput(f"{name}, row {row}: a quote is never closed", "Close or remove it.")
            cells = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            yield row, cells
    except csv.Error as error:
        raise BadInput(f"{name}, row {row + 1}: {error}", "Check its quotes.") from None


def _no_header(name: str, top: str, shape: CsvShape) -> BadInput:
    """Names the required columns that the top of the file lacks, and any heading like them."""
    cells = {heading_key(cell): cell.strip() for cell in re.split(f'[{_DELIMITERS}\n"]', top)}
    missing = [column for column in shape.required if heading_key(column) not in cells]
    near = [cells[key] for c in missing for key in get_close_matches(heading_key(c), cells, 1, 0.7)]
    fix = f"A CSV file needs the columns {listed(shape.required)}, and a row for {shape.row}."
    cause = f"{name} has no header row with {listed(missing or shape.required)}"
    return BadInput(cause, f"Rename {listed(near)}?" if near else fix)
