"""Reading numbers as spreadsheets write them, with either decimal mark."""

import re
from collections.abc import Iterable
from typing import Literal

DecimalMark = Literal[".", ","]

_OTHER: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{2,3}})*[{other} ']\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TYPOGRAPHY = _FULL_WIDTH | str.maketrans("\u2212\u2013\u2019", "--'")
_ACCOUNTANTS_MINUS = re.compile(r"\((.+)\)|(.+)-")


def readings(cell: str) -> dict[DecimalMark, float]:
    """What the cell means with each decimal mark that it allows. 1,234 allows both."""
    text = cell.translate(_TYPOGRAPHY).removeprefix("'").strip()
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    return {
        mark: float(re.sub(f"[{_OTHER[mark]} ']", "", text).replace(mark, "."))
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


def marks_shown(cells: Iterable[dict[DecimalMark, float]]) -> set[DecimalMark]:
    """The decimal marks of those cells that allow only one."""
    return {next(iter(cell)) for cell in cells if len(cell) == 1}
