"""`pat plan` as a script would use it. tests/analysis/planning has what it recommends."""

import json
import shlex

import pytest

from pat_tui.cli.commands.run import command as run_command
from pat_tui.domain.experiment.teams import Shard
from tests.analysis.made import finished_sweep
from tests.analysis.planning.recorded import LLAMEA

FIELDS = {"teams", "team_size", "per_agent", "keep", "spent", "expected_best", "low", "high"}


def test_the_json_has_two_plans_whose_options_pat_run_accepts(lab):
    document = json.loads(lab.pat("plan", LLAMEA, "--budget", 500, "--json").stdout)
    best, fixed = document["recommended"], document["fixed"]
    assert best.keys() & fixed.keys() >= FIELDS
    assert (fixed["keep"], best["keep"][0].keys()) == ([], {"teams", "at"})
    given = run_command.make_context("run", ["task", *shlex.split(best["options"])]).params
    assert (given["agents"], given["turns"]) == (best["teams"], best["per_agent"])
    assert [each.teams for each in given["keep"]] == [cut["teams"] for cut in best["keep"]]


def test_a_file_from_windows_in_another_order_gives_the_same_text(lab):
    header, *rows = LLAMEA.read_text().replace(",", ";").replace(".", ",").splitlines()
    saved = lab.folder / "saved.csv"
    saved.write_bytes("\r\n".join(["Pilot", header.upper(), *rows[::-1]]).encode("utf-8-sig"))
    clean, shown = (lab.pat("plan", file, "--budget", 200).stdout for file in (LLAMEA, saved))
    assert shown == clean
    assert "\n  pat run TASK --agents " in shown
    assert "Forks cannot be replayed" in shown


async def test_a_sweep_is_planned_in_hours_at_its_own_speed_with_a_comparison(lab):
    sweep = await finished_sweep(lab.folder / "sizes", Shard(), sizes=(1, 3))
    document = json.loads(lab.pat("plan", sweep, "--hours", 2, "--json").stdout)
    assert not document["pace"]["guessed"]
    assert document["pace"]["agent"] == pytest.approx(10_000)  # each turn was stored as a second
    assert 0 < document["recommended"]["hours"] <= 2
    assert document["comparison"]["pairs"][0]["at_budget"]["hours"] <= 2
    assert "Teams of 3 against solo agents" in lab.pat("plan", sweep, "--budget", "1M").stdout


def test_hours_for_a_file_are_said_to_be_a_guess(lab):
    shown = lab.pat("plan", LLAMEA, "--hours", "0.05", "--unit", "turns").stdout
    assert "speed is a guess" in shown


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "either --budget or --hours"),
        (["--budget", "5", "--hours", "1"], "either --budget or --hours"),
        (["--budget", "0"], "above zero"),
        (["--hours", "8"], "Add --unit"),
    ],
)
def test_a_mistake_is_named(lab, options, words):
    assert words in lab.pat("plan", LLAMEA, *options, status=2).stderr
