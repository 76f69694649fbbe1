"""A report as JSON values."""

from dataclasses import fields, is_dataclass

from pat_tui.analysis.reports import Report

Json = dict[str, "Json"] | list["Json"] | str | int | float | bool | None


def to_json(report: Report) -> Json:
    """What `pat report --json` prints, as dictionaries and lists."""
    return _plain(report)


def _plain(value: object) -> Json:
    if is_dataclass(value):  # the fields that a repr hides are working data
        return {f.name: _plain(getattr(value, f.name)) for f in fields(value) if f.repr}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.15g}")  # 7.1, not 7.1000000000000005
    if isinstance(value, str):
        return str(value)
    if value is None or isinstance(value, int):
        return value
    raise TypeError(f"a report cannot hold a {type(value).__name__}")
