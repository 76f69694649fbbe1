"""The text of a file, however a spreadsheet or an editor saved it."""

import codecs
from pathlib import Path

from pat_tui.domain.errors import BadInput
from pat_tui.domain.units import format_size

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_text(path: Path, most: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    if len(data) > most:
        raise BadInput(f"{path} is larger than {format_size(most)}", "Give a smaller file.")
    if data.startswith(_WORKBOOKS):
        raise BadInput(f"{path} is a workbook or an archive", "Save the sheet as CSV.")
    try:
        text = _decode(data)
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise BadInput(f"{path} is not plain text", "Save it as text, in UTF-8.")
    # Files that were joined end to end have a byte order mark in the middle.
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252")  # what Excel calls plain CSV on Western systems
