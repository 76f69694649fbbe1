"""What a report says of wasted turns, unread forums and the forum's settings."""

from pat_tui.analysis import report
from tests.analysis.made import finished_run, spec_of, work
from tests.support import sweeps
from tests.support.scripted import Say, call, steps
from tests.support.stored_run import stored_run


async def teams(path, reader):
    """In each of two teams, the first agent posts, and agent number `reader` reads it."""
    async with stored_run(path, spec_of(4, 2)) as run:
        for number in (1, 2, 3, 4):
            await work(run, f"a{number}", 1, 2, 3, number)
        for first in (1, 3):
            await run.post(f"a{first}", "Mine")
            await run.read(f"a{first + reader - 1}", 1)
        await run.finish()
    return report(path)


async def test_a_report_says_when_no_member_read_a_teammates_post(tmp_path):
    own, others = await teams(tmp_path / "own", 1), await teams(tmp_path / "others", 2)
    assert any("says nothing about teamwork" in warning for warning in own.warnings)
    assert not any("teammate" in warning for warning in others.warnings)


async def test_runs_with_unlike_forums_are_named_and_kept_apart(tmp_path):
    settings = [{}, {"sharing": "text"}, {"notify": True}, {"manager": True}]
    runs = [
        await finished_run(tmp_path / str(n), spec_of(4, 2, **each), [1, 2, 3, 4])
        for n, each in enumerate(settings)
    ]
    assert [report(run).groups[0].variant for run in runs] == [
        None,
        "text only",
        "notices",
        "manager",
    ]
    solo = await finished_run(tmp_path / "solo", spec_of(4, 1), [1, 2, 3, 4])
    together = report(*runs, solo)
    assert [[g.team_size for g in series.groups] for series in together.series] == [[1, 2]] * 4


def test_a_sweep_varies_the_forums_settings_and_reports_its_health(lab, serve):
    script = steps(Say(finish="length"), *[call("notes", text="")] * 2)
    server = serve(lambda asked: script(replace_turn(asked)))
    vary = ("--vary=sharing=files,text", "--vary=manager=off,on")
    said = sweeps.sweep(lab, server, *vary, team_sizes="1,2", agents=2, turns=4).stdout
    assert "Turns: 40; 25% ran nothing, 25% cut off, 25% repeats" in said
    assert len(sweeps.cells(lab)) == 5
    found = sweeps.report(lab)
    health = {"turns": 8, "ran_nothing": 2, "cut_off": 2, "repeats": 2}
    assert [group["health"] for group in found["groups"]] == [health] * 5
    assert "Over a quarter of the turns" in lab.pat("report", lab.run_folder).stdout
    assert "Turns that did no work" in lab.pat("report", lab.run_folder / "number-k1").stdout


def replace_turn(asked):
    """A sweep's seeds do not tell its agents apart, so the turn is counted from the history."""
    asked.turn = sum(message["role"] == "assistant" for message in asked.messages)
    return asked
