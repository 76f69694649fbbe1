"""`pat report` as a script would use it. tests/analysis has what it says."""

import json

import pytest

from pat_tui import analysis
from tests.analysis.made import finished_run, sheet, spec_of


@pytest.fixture
def scores(tmp_path):
    return sheet(tmp_path / "scores.csv", {1: [2, 4, 5, 7, 9]})


def test_json_is_one_document_with_the_numbers_of_the_python_api(lab, scores):
    page = lab.folder / "report.html"
    document = json.loads(lab.pat("report", scores, "--json", "--html", page).stdout)
    (group,) = document["groups"]
    assert (document["confidence"], document["comparisons"]) == (0.9, [])
    assert [group[key] for key in ("label", "team_size", "samples", "left_out", "mean")] == [
        None,
        1,
        5,
        0,
        5.4,
    ]
    second = group["expected_best"][1]
    assert [second[key] for key in ("n", "agents", "value", "variance_gain")] == [2, 2, 7.1, 1.7]
    assert second["low"] == pytest.approx(analysis.expected_best([2, 4, 5, 7, 9], 2).low, abs=1e-12)
    assert document == analysis.to_json(analysis.report(scores))
    assert page.read_text().startswith("<!doctype html>")


async def test_a_run_is_reported_at_the_users_prices(lab):
    await finished_run(lab.run_folder, spec_of(4, 2), [1, 2, 3, 4], gpu_seconds=900)
    (lab.folder / "prices.toml").write_text("gpu_hour = 3")
    shown = lab.pat("report", lab.run_folder, "--prices", lab.folder / "prices.toml").stdout
    assert shown.startswith("On circle-packing, the data cannot tell yet")
    assert "$3 a GPU-hour (your price)." in shown


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["absent.csv"], "absent.csv does not exist"),
        (["--at-tokens", "5k"], "holds only final scores"),
        (["--baseline", "a"], "no group has the label a"),
        (["--html", "scores.csv"], "does not end in .html"),
        (["--html", "no/such/folder.html"], "a folder that exists"),
    ],
)
def test_bad_input_is_refused_with_its_fix(lab, scores, options, words):
    done = lab.pat("report", scores, "--json", *options, status=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 2)
    assert words in done.stderr
