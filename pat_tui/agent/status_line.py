"""The line that ends a turn's last result, and tells the agent where it stands.

It is stored as part of that result and never changes, so the server's cache stays valid.
"""

import re

_STATUS = re.compile(r"\n\n\[[^\n]*\]\Z")


def with_status(result: str, *sentences: str) -> str:
    line = " ".join(" ".join(sentences).split())
    return f"{result}\n\n[{line}]" if line else result


def without_status(result: str) -> str:
    return _STATUS.sub("", result)
