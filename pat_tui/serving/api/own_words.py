"""Telling what a server says in an error from what it quotes, in which any words may stand."""

import re

_LONGEST = 2000
# A proxy or a validator wraps the words of an error in an object, where they are no quotation.
_WRAPPER = re.compile(r"""\\?["'](?:message|msg)\\?["']: ?\\?["']""")
_LABEL = re.compile(
    r"""["']input["']:|\b(?:input_value|raw|content|text|output|reply|near|said|wrote) ?[:=]"""
    r"|\bat pos \d+:|</?[a-z]",
    re.IGNORECASE,
)
_QUOTE = re.compile(r"""(?<!\w)(['"`])(\S*?\1)?""")


def own_words(message: str) -> str:
    """The message up to its first quotation. One word in quotes is kept, as it may be a name."""
    words = _WRAPPER.sub(" ", _LABEL.split(message[:_LONGEST], maxsplit=1)[0])
    return words[: next((quote.start() for quote in _QUOTE.finditer(words) if not quote[2]), None)]
