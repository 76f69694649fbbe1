"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

_OTHER = {".": ",", ",": "."}
_PLAIN = r"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
_GROUPED = r"[1-9]\d{{0,2}}([{other} '])(?:\d{{2,3}}\1)*\d{{3}}(?:[{mark}]\d*)?"
_FORMS = {
    mark: re.compile(f"[+-]?(?:{_PLAIN}|{_GROUPED})".format(mark=mark, other=other), re.ASCII)
    for mark, other in _OTHER.items()
}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TYPOGRAPHY = _FULL_WIDTH | str.maketrans("\u2212\u2013\u2019", "--'")
_ACCOUNTANTS_MINUS = re.compile(r"\((.+)\)|(.+)-")


class NumberColumn:
    """A column's numbers. `readings` gives each cell's value for each decimal mark that fits it."""

    def __init__(self, name: str, cells: Iterable[str]) -> None:
        self._is_count = name in ("team_size", "tokens")
        unit = "$ " if name == "dollars" else ""
        self.readings = {cell: _readings(cell.strip(unit)) for cell in set(cells)}
        # Cells that fit only one mark, such as 2.5 or 1,234,567, show how the column is written.
        clear = [(cell, *found) for cell, found in self.readings.items() if len(found) == 1]
        self.decimal_marks = {mark for _, mark in clear}
        self._thousands_marks = {_OTHER[mark] for cell, mark in clear if _OTHER[mark] in cell}

    def value(self, cell: str, marks_in_file: set[str], delimiter: str) -> float | None:
        """None for a cell such as 2.635 if the evidence for its mark is missing or conflicts."""
        readings = self.readings[cell]
        if len(values := set(readings.values())) == 1:
            return values.pop()
        # The mark that the cell holds is the one that gives it decimals, and so the smaller value.
        mark = min(readings, key=lambda mark: abs(readings[mark]))
        usual = "," if delimiter == ";" else "."
        shown = self.decimal_marks or marks_in_file
        is_decimal = shown == {mark} if shown else mark == usual
        # One stray 0,5 must not turn 2.635 into 2635, so that reading needs a second sign.
        is_thousands = shown == {_OTHER[mark]} and (mark != usual or mark in self._thousands_marks)
        if self._is_count:  # a count has no fraction, unless others in its column do
            is_decimal = is_decimal and (readings[mark].is_integer() or bool(self.decimal_marks))
            is_thousands = mark not in shown
        if is_decimal == is_thousands:
            return None
        return readings[mark if is_decimal else _OTHER[mark]]


def _readings(cell: str) -> dict[str, float]:
    text = cell.translate(_TYPOGRAPHY).removeprefix("'").strip()
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    return {
        mark: float(re.sub(f"[{_OTHER[mark]} ']", "", text).replace(mark, "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }
