"""Judging in a child process, so that a submission that kills it is invalid, not an error."""

from __future__ import annotations

import json
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import IO, NoReturn

Judging = Callable[[Callable[[], object]], "dict[str, object]"]

_BEGUN = b"\n"


def print_verdict(judge: Judging) -> None:
    """`judge` calls its argument just before the first submitted code runs."""
    with tempfile.TemporaryFile(buffering=0) as record:
        if not (child := os.fork()):
            _judge(judge, record)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        record.seek(0)
        recorded = record.read()
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    if not recorded:
        sys.exit(f"The evaluator failed: {how}")
    ended = {"valid": False, "feedback": f"The submission ended its evaluation: {how}."}
    print(json.dumps(ended) if recorded == _BEGUN else recorded.decode().strip())


def _judge(judge: Judging, record: IO[bytes]) -> NoReturn:
    os.dup2(2, 1)  # compilers and submissions print as they like
    status = 1
    try:
        record.write(json.dumps(judge(lambda: record.write(_BEGUN))).encode())
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
    except Exception:
        traceback.print_exc()
        record.truncate(0)
    finally:
        os._exit(status)  # a thread that has timed out would keep it waiting
