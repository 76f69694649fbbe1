"""What a terminal would leave of a program's output: no colours, a progress bar's last state."""

import re

_CODE = re.compile(
    r"\x1b\[(?P<number>\d{0,6})[0-?]*+[ -/]*+(?P<command>[@-~])"  # colours and cursor movements
    r"|\x1b\][^\x07\x1b\n]*+(?:\x07|\x1b\\)?"  # a window's title, or a link
    r"|\x1b[ -/]*+[0-~]?"
    r"|[\r\n\b\x07]"
)
_NEEDS_WORK = re.compile(r"[\x1b\r\b\x07]")


def as_on_terminal(output: str) -> str:
    """The terminal is as wide and as tall as the output, and its cursor stays within the text."""
    if not _NEEDS_WORK.search(output):
        return output
    screen, position = _TerminalText(), 0
    for code in _CODE.finditer(output):
        screen.write(output[position : code.start()])
        screen.apply(code["command"] or code[0], int(code["number"] or 0))
        position = code.end()
    screen.write(output[position:])
    return "\n".join(map("".join, screen.lines))


class _TerminalText:
    def __init__(self) -> None:
        self.lines: list[list[str]] = [[]]
        self._row = self._column = 0

    def write(self, text: str) -> None:
        self.lines[self._row][self._column : self._column + len(text)] = text
        self._column += len(text)

    def apply(self, command: str, number: int) -> None:
        """`command` is a control character, or the last letter of an escape sequence."""
        row, column, count = self._row, self._column, number or 1
        match command:
            case "\n":
                row, column = row + 1, 0
                self.lines += [[]] if row == len(self.lines) else []
            case "\r" | "G":
                column = count - 1
            case "\b" | "D" | "C":
                column += count if command == "C" else -count
            case "A" | "B" | "E" | "F":
                row += count if command in "BE" else -count
                column = column if command in "AB" else 0
            case "K" if number == 2:
                self.lines[row].clear()
            case "K" | "J" if number == 0:
                del self.lines[row][column:]
                del self.lines[row + 1 if command == "J" else len(self.lines) :]
        self._row = max(0, min(row, len(self.lines) - 1))
        self._column = max(0, min(column, len(self.lines[self._row])))
