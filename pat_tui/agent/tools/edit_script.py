"""Carries out edit_file inside the container, where a link can lead nowhere that matters."""

import json
import os
import sys


def edit(path: str, old: bytes, new: bytes) -> int:
    """Returns the line at which `old` began. The file keeps its mode, links and line endings."""
    with open(os.path.expanduser(path), "r+b") as file:
        text = file.read()
        if old not in text and b"\r" not in old + new:  # the agent is never shown a \r
            old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")
        if (start := text.find(old)) < 0:
            sys.exit("old does not occur in the file. It must match exactly, spaces included.")
        line = text.count(b"\n", 0, start) + 1
        if (second := text.find(old, start + 1)) >= 0:
            other = text.count(b"\n", 0, second) + 1
            sys.exit(f"old occurs more than once, first on lines {line} and {other}. Give more.")
        file.seek(start)
        file.write(new + text[start + len(old) :])
        file.truncate()
    return line


if __name__ == "__main__":
    call = json.load(sys.stdin.buffer)
    try:
        print(f"Edited at line {edit(call['path'], call['old'].encode(), call['new'].encode())}.")
    except OSError as error:
        sys.exit(f"The file cannot be edited: {error.strerror or error}.")
