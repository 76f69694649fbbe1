"""Progress messages for set-up work. By default they go to the `pat_tui` logger."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

Step = AbstractContextManager[Callable[[float], None]]


class ProgressReporter(Protocol):
    def say(self, text: str) -> None: ...
    def step(self, title: str) -> Step: ...


class _LoggedProgress:
    def say(self, text: str) -> None:
        logging.getLogger("pat_tui").info(text)

    def step(self, title: str) -> Step:
        self.say(title)
        return nullcontext(lambda share: None)


_reporter: ProgressReporter = _LoggedProgress()


def report_to(reporter: ProgressReporter) -> None:
    global _reporter  # noqa: PLW0603
    _reporter = reporter


def say(text: str) -> None:
    _reporter.say(text)


def step(title: str) -> Step:
    """Reports slow work. The context yields a function to call with the share that is done."""
    return _reporter.step(title)
