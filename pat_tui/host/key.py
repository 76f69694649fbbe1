"""The model server's API key, kept out of every process listing, child process and record."""

import ctypes
import os

from pat_tui.domain.errors import BadInput

VARIABLE = "PAT_API_KEY"

_key = ""


def withdraw_key() -> None:
    """Moves the key from the environment to memory. Call this before any child process starts."""
    if VARIABLE not in os.environ:
        return
    # `ps e` reads the block that the process began with, which unsetting does not change.
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    if address := getenv(VARIABLE.encode()):
        ctypes.memset(address, ord("*"), len(ctypes.string_at(address)))
    keep_key(os.environ.pop(VARIABLE))


def keep_key(key: str) -> None:
    global _key  # noqa: PLW0603  (it stands in for a variable of the environment)
    _key = key.strip()


def api_key() -> str:
    withdraw_key()
    return _key


def bearer() -> dict[str, str]:
    """The HTTP headers that send the key, or none if there is no key."""
    if not ((key := api_key()).isascii() and key.isprintable()):
        raise BadInput(f"{VARIABLE} holds characters that no key has", "Set it to the key alone.")
    return {"Authorization": f"Bearer {key}"} if key else {}


def hide_key(text: str, shortest: int = 4) -> str:
    """Masks the key in `text`, unless it is so short that it could be an ordinary word."""
    if len(_key) < shortest:
        return text
    return text.replace(_key, "[key]").replace(_key.replace("/", r"\/"), "[key]")
