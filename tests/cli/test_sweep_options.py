import pytest
from click.testing import CliRunner

from pat_tui.cli.commands.sweep import command
from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.chat import Usage
from pat_tui.engine.planning import runs
from tests.support.lab import write_task
from tests.support.stored_run import stored_run

FILE = """
tasks = ["task"]
team-sizes = [1, 5]
agents = 10
tokens = "2k"

[vary]
forum = [true, false]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PAT_RUNS", str(tmp_path / "runs"))
    return write_task(tmp_path / "task").parent


def dry_run(*words):
    return (
        CliRunner().invoke(command, [*map(str, words), "--dry-run"], catch_exceptions=False).stdout
    )


@pytest.mark.parametrize(
    "saved",
    [
        FILE.encode(),
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.replace("team-sizes = [1, 5]", 'Team_Sizes = "5, 1"').encode("utf-16"),
        FILE.replace("[true, false]", '"ON,off"').replace('["task"]', '"task"').encode(),
    ],
)
def test_a_file_gives_the_same_sweep_as_flags(folder, saved):
    (folder / "sweep.toml").write_bytes(saved)
    flags = ["--team-sizes=1,5", "--agents=10", "--tokens=2000", "--vary=forum=on,off"]
    printed = dry_run(folder / "sweep.toml")
    assert printed == dry_run(folder / "task", *flags)
    assert "Size: 3 cells, 14 teams, 30 agents" in printed
    assert "60,000 tokens" in printed
    assert "a guess" in printed
    assert not (folder / "runs").exists()


def test_a_task_is_hashed_once_for_all_its_cells(folder, monkeypatch):
    hashed = []
    monkeypatch.setattr(runs, "task_hash", lambda task: hashed.append(task) or "hash")
    (folder / "sweep.toml").write_text(FILE)
    assert "3 cells" in dry_run(folder / "sweep.toml")
    assert len(hashed) == 1


def test_flags_win_over_the_file(folder):
    (folder / "sweep.toml").write_text(FILE)
    assert "2 cells, 6 teams" in dry_run(folder / "sweep.toml", "--teams=3", "--forum=off")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("agents", "agent", "unknown option agent\nDid you mean agents"),
        ('"2k"', '"lots"', "tokens: 'lots' is not a whole number"),
        ('"2k"', "{a = 1}", "tokens should be text"),
        ('tasks = ["task"]', "", "names no task"),
        ("forum =", "tokens =", "both set and varied"),
        ("forum =", "team-size =", "--team-sizes"),
        ("false", "true", "the value True twice"),
        ("[true, false]", "[]", "forum has no values"),
        ("forum = [true, false]", 'model = ["smollm2-135", "x"]', "Did you mean smollm2-135m"),
    ],
)
def test_a_mistake_in_the_file_is_named(folder, old, new, words):
    (folder / "sweep.toml").write_text(FILE.replace(old, new))
    with pytest.raises(BadInput, match=words):
        dry_run(folder / "sweep.toml")


async def test_the_estimate_comes_from_an_earlier_run_of_the_model(folder):
    async with stored_run(folder / "runs" / "earlier") as run:
        for _ in range(20):
            await run.turn("a1", Usage(0, 0, 300))
        await run.finish()
    flags = [folder / "task", "--team-sizes=2", "--teams=5", "--turns=7", "--server=http://x/v1"]
    printed = dry_run(*flags, "--model=test-model")
    assert "21,000 tokens" in printed
    assert f"300 a turn, as in {run.folder.path}" in printed
    assert "a guess" in dry_run(*flags, "--model=another")


def test_the_estimate_is_never_shorter_than_one_agents_time(folder):
    flags = ["--team-sizes=1", "--agents=2", "--working-time=12h", "--server=http://x/v1"]
    assert "in about 12h" in dry_run(folder / "task", *flags)
