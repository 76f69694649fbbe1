from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from pat_tui.domain.errors import PatError
from pat_tui.domain.verdict import Verdict
from pat_tui.engine.health import auto_pause
from pat_tui.engine.health.auto_pause import AutoPause
from pat_tui.engine.health.retrying_judge import RetryingJudge
from pat_tui.judge.snapshot import Snapshot

GOOD, FULL = Verdict("valid", 1), PatError("the disk is full", "Free some.")


@pytest.fixture
def make_judge(monkeypatch):
    monkeypatch.setattr(auto_pause, "_FIRST_DELAY", 0)

    def make_judge(verdicts, troubles=()):
        said, left = [], list(troubles)
        check = AsyncMock(side_effect=lambda: left.pop(0) if left else None)
        judge = SimpleNamespace(verdict=AsyncMock(side_effect=verdicts))
        health = SimpleNamespace(trouble=check, folder_trouble=check)
        make_judge.auto_pause = AutoPause(print, said.append, lambda: None)
        made = RetryingJudge(judge, make_judge.auto_pause, health, Snapshot(None, "start"), 2)
        return lambda: made.verdict(Snapshot(None, ""), None), said

    return make_judge


@pytest.mark.parametrize("spoiled", [Verdict("valid", 0), Verdict.invalid("no room"), FULL])
async def test_a_verdict_reached_on_a_full_disk_is_reached_again(make_judge, spoiled):
    verdict, said = make_judge([spoiled, GOOD], [FULL, FULL])
    assert await verdict() == GOOD
    assert said == ["Paused: the disk is full. Free some.", "The pause is over."]


async def test_a_failure_that_only_one_submission_brings_is_its_error_and_pauses_nobody(make_judge):
    verdict, said = make_judge([GOOD, *[PatError("odd"), GOOD] * 2])
    assert [(await verdict()).status for _ in range(2)] == ["valid", "error"]
    assert not said


async def test_a_failure_that_has_passed_by_the_time_it_is_checked_is_not_stored(make_judge):
    verdict, _ = make_judge([GOOD, Verdict.error("timed out"), GOOD, better := Verdict("valid", 2)])
    assert [await verdict(), await verdict()] == [GOOD, better]


async def test_a_verdict_is_reached_again_even_if_the_disk_had_room_before_it_ended(make_judge):
    def verdicts():
        for trouble in (FULL, None):
            make_judge.auto_pause.set("folder", trouble)
        yield Verdict("valid", 0)
        yield GOOD

    verdict, _ = make_judge(verdicts())
    assert await verdict() == GOOD


@pytest.mark.parametrize("controls", [[GOOD], [Verdict.invalid("no baseline"), GOOD]])
async def test_a_submission_that_was_valid_only_once_pauses_nobody(make_judge, controls):
    hung = Verdict.error("timed out")
    verdict, said = make_judge([GOOD, GOOD, *[hung, hung, *controls] * 2])
    assert [(await verdict()).status for _ in range(3)] == ["valid", "valid", "error"]
    assert not said


def test_a_pause_shows_its_latest_cause_and_logs_each_new_fix():
    shown, said = [], []
    pause = AutoPause(shown.append, said.append, lambda: None)
    for cause, fix in (("moved", "See a."), ("moved", "See b."), ("moved again", "See b.")):
        pause.set("folder", PatError(cause, fix))
        assert shown[-1].startswith(f"{cause}\n{fix}")
    assert said == ["Paused: moved. See a.", "Paused: moved. See b."]


async def test_only_a_verifier_that_has_never_worked_ends_the_run(make_judge):
    broken = [Verdict.error("no such module")] * 3
    verdict, _ = make_judge([Verdict.invalid("wrong"), *broken])
    assert [(await verdict()).status for _ in range(4)] == ["invalid", *["error"] * 3]
    verdict, _ = make_judge(broken)
    await verdict(), await verdict()
    with pytest.raises(PatError, match="failed on every submission: no such module"):
        await verdict()
