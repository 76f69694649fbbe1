"""Reading the text and TOML files that users give pat, however they were saved."""

import os
import re
import select
import stat
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.nesting import leaves
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_size

_ARCHIVE_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx or .zip, and .xls
_PIPE_TIMEOUT = 1.0  # seconds for a program to open the other end of a named pipe
# tomllib's time and memory grow with the square of the number of a key's parts.
_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{limits.NESTING}}}")


def read_text(path: Path, most: int = limits.INPUT_FILE_BYTES, *, exported: bool = False) -> str:
    """The text of a UTF-8 or UTF-16 file of at most `most` bytes, with Unix line endings.

    An `exported` file, which may come from a spreadsheet, may also be in Windows-1252. Others may
    not: any code page passes for that one, which leaves numbers intact but would garble a prompt.
    """
    from charset_normalizer import from_bytes  # slow to import, and `pat --help` reads no file

    data = _read_bytes(path, most)
    if data.startswith(_ARCHIVE_SIGNATURES):
        fix = "Save the sheet as CSV." if exported else "Save it as text, in UTF-8."
        raise BadInput(f"{path} is a workbook or an archive", fix)
    encodings = ["utf_8", "utf_16", "cp1252"] if exported else ["utf_8", "utf_16"]
    if exported and b"\0" in data[:2]:  # UTF-16 with no byte order mark is valid UTF-8 as well
        encodings = ["utf_16_le" if data[0] else "utf_16_be"]
    # With an empty sample, the first encoding that fits the whole file is chosen. The library's
    # scoring of a sample takes short UTF-8 files that hold symbols such as € for Windows-1252.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    if match is None and not exported:
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise BadInput(f"{path}, line {line}, is not UTF-8", "Save the file as UTF-8.")
    if match is None:
        raise BadInput(f"{path} is not plain text", "Save the file as UTF-8.")
    if "\0" in (text := str(match)):
        raise BadInput(
            f"{path} is not plain text: it holds NULs, as UTF-16 with no byte order mark does",
            "Save the file as UTF-8.",
        )
    if exported:  # joining files leaves byte order marks inside, and DOS's Ctrl-Z at the end
        text = text.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path, fix: str, *, exported: bool = False) -> dict[str, object]:
    """Parses a TOML file. `fix` is the advice to give if it is not valid."""
    text = read_text(path, exported=exported)
    try:
        if _DEEP_KEY.search(text.replace("\xa0", " ")):
            raise ValueError(f"a key has over {limits.NESTING} parts")
        table = _parse_toml(text)
        for value in leaves(table):
            if isinstance(value, int) and abs(value) >= 10**limits.NUMBER_DIGITS:
                raise ValueError(f"a number has over {limits.NUMBER_DIGITS} digits")
            if isinstance(value, str) and "\0" in value:  # no path or command can hold one
                raise ValueError(f"{one_line(value, 60)} holds a NUL")
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {one_line(str(error), 200)}", fix) from None
    return table


def option_key(written: str) -> str:
    """Normalizes an option's name: GPU-Hour and --gpu-hour both become gpu_hour."""
    return written.strip().lower().lstrip("-").replace("-", "_")


def by_key(
    table: Mapping[str, object], where: object, spell: Callable[[str], str] = option_key
) -> dict[str, object]:
    """The table with its keys normalized by `spell`. `where` names the table in an error."""
    keyed: dict[str, object] = {}
    for written, value in table.items():
        if (key := spell(written)) in keyed:
            raise BadInput(f"{one_line(key, 60)} is given twice in {where}", "Remove one.")
        keyed[key] = value
    return keyed


def _read_bytes(path: Path, most: int) -> bytes:
    try:
        # Without O_NONBLOCK, opening a named pipe that has no writer would block forever.
        with open(path, "rb", opener=lambda name, how: os.open(name, how | os.O_NONBLOCK)) as file:
            if pipe := stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
                select.select([file], [], [], _PIPE_TIMEOUT)
            os.set_blocking(file.fileno(), True)
            data = file.read(most + 1)
    except OSError as error:
        fix = "Check the path and its permissions."
        raise BadInput(f"cannot read {path}: {error.strerror}", fix) from None
    if pipe and not data:
        raise BadInput(f"nothing was written to the pipe {path}", "Give a file.")
    if len(data) > most:
        raise BadInput(f"{path} is larger than {format_size(most)}", "Give a smaller file.")
    return data


def _parse_toml(text: str) -> dict[str, object]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:  # text that is copied from a web page has no-break spaces
        return tomllib.loads(text.replace("\xa0", " "))
