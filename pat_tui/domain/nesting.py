"""Limiting how deeply parsed data nests, so that writing it out again cannot overflow the stack."""

import json
from collections.abc import Iterator
from typing import Any

from pat_tui.domain import limits

TOO_DEEP = f"it nests over {limits.NESTING} levels deep"


def leaves(value: object) -> Iterator[object]:
    """Every key and scalar in nested lists and dicts. Raises ValueError if they nest too deeply."""
    level = [value]
    for _ in range(limits.NESTING + 1):
        inner: list[object] = []
        for each in level:
            if isinstance(each, dict | list):
                inner += [*each, *each.values()] if isinstance(each, dict) else each
            else:
                yield each
        if not (level := inner):
            return
    raise ValueError(TOO_DEEP)


def parse_json(text: str, **hooks: Any) -> Any:
    """Like json.loads, but raises ValueError for text that nests too deeply."""
    try:
        value = json.loads(text, **hooks)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count("[") + text.count("{") > limits.NESTING:
        for _ in leaves(value):
            pass
    return value
