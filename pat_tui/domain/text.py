"""Making untrusted text safe to store, short enough to send and harmless on a terminal."""

import re

# Control characters other than newline and tab, and the marks that reorder or break lines.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which JSON and file names can hold but UTF-8 cannot."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cut_middle(text: str, limit: int) -> str:
    """At most `limit` characters from the two ends, with a note on what is missing."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return join_ends(text[:half], f"{len(text) - 2 * half:,} characters", text[len(text) - half :])


def join_ends(head: str, missing: str, tail: str) -> str:
    return f"{head}\n[... {missing} cut from the middle ...]\n{tail}"


def plain(text: str) -> str:
    """Escapes every character that a terminal would act on, as in \\x1b."""
    return _CONTROL.sub(
        lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n")
    )


def one_line(text: str, limit: int) -> str:
    """The text as one escaped line of at most `limit` characters, for a message or a table."""
    line = plain(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"
