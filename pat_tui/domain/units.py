"""Durations, sizes and counts, as people write and read them."""

import re

KIB, MIB, GIB = 2**10, 2**20, 2**30

_NUMBER = r"\d{1,15}(?:\.\d+)?|\.\d+"
_SECONDS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
_BYTES = {"b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1024), ("i", 1024), ("ib", 1024), ("b", 1000))
}
_COUNTS = {"": 1, "k": 10**3, "m": 10**6}


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `1h30m` or a bare number of seconds."""
    compact = _compact(text)
    if re.fullmatch(_NUMBER, compact):
        compact += "s"
    parts = re.findall(rf"({_NUMBER})([a-z]+)", compact)
    if "".join(map("".join, parts)) == compact and all(unit in _SECONDS for _, unit in parts):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
        if seconds > 0:
            return seconds
    raise ValueError(f"{text!r} is not a duration above zero, such as 90s, 20m or 1h30m")


def parse_size(text: str) -> int:
    """Bytes in `512MiB`, `2GB` or `2g`. A bare number is refused: its unit would be a guess."""
    match = re.fullmatch(rf"({_NUMBER})([a-z]+)", _compact(text))
    if match is None or match[2] not in _BYTES:
        raise ValueError(f"{text!r} is not a size with a unit, such as 512MiB or 2GiB")
    return int(float(match[1]) * _BYTES[match[2]])


def parse_count(text: str) -> int:
    """The whole number in `50000`, `50_000`, `50k` or `1.5M`."""
    match = re.fullmatch(rf"({_NUMBER})([km]?)", text.strip().lower().replace("_", ""))
    count = round(float(match[1]) * _COUNTS[match[2]], 6) if match else 0.0
    if count < 1 or not count.is_integer():
        raise ValueError(f"{text!r} is not a whole number above zero, such as 4000 or 50k")
    return int(count)


def _compact(text: str) -> str:
    """A space between digits stays, and is refused: `1 30m` is not 130 minutes."""
    return re.sub(r"(?<![\d.]) | (?![\d.])", "", " ".join(text.lower().split()))


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.2g}s" if seconds < 10 else f"{int(seconds)}s"
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{rest:02}s"


def format_size(size: float) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size / unit:.1f}".removesuffix(".0") + f" {name}"
    return f"{size:.0f} B"


def format_score(score: float | None) -> str:
    return "none" if score is None else f"{score:.10g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
