"""Stores how each turn went, warns of waste, and pauses a run whose turns run nothing."""

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.health import CHECK_PARSER, RecentTurns, TurnOutcome
from pat_tui.engine.health.auto_pause import AutoPause
from pat_tui.store.writer import Writer

_RECOVERED = f"A call arrived as text, so pat read it from there and ran it. {CHECK_PARSER}"
_REPETITIVE = "Most of the latest turns repeat an earlier call and its result. Read a transcript."
_GO_ON = "`pat ctl RUN resume` goes on regardless, and `pat ctl RUN stop` keeps the budget."
_KIND = "turns"


class TurnMonitor:
    """Once the operator has ended its pause, it pauses again only if turns have worked since."""

    def __init__(self, writer: Writer, auto_pause: AutoPause) -> None:
        self.pausing = False
        self._writer = writer
        self._auto_pause = auto_pause
        self._recent = RecentTurns()
        self._overruled = False
        self._warned: set[str] = set()

    def record(self, agent: str, turn: int, outcome: TurnOutcome) -> None:
        if outcome != "worked":
            self._writer.outcome(agent, turn, outcome)
        self._recent.add(agent, outcome)
        if outcome == "recovered":
            self._warn_once(_RECOVERED)
        elif outcome == "repeat" and self._recent.repetitive:
            self._warn_once(_REPETITIVE)
        if not (trouble := self._recent.trouble()):
            self._overruled = False
        elif not (self.pausing or self._overruled):
            self.pausing = True
            reason = PatError(trouble.cause, f"{trouble.fix} {_GO_ON}")
            self._auto_pause.set(_KIND, reason, ends_by_itself=False)

    def end_pause(self) -> None:
        self.pausing, self._overruled = False, True
        self._auto_pause.set(_KIND, None)

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._writer.incident(warning)
