import csv
import io
import json

import pytest
from atif import Trajectory

from pat_tui import analysis
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.verdict import Verdict
from tests.support.scripted import Say, by_seed
from tests.support.stored_run import run_spec, stored_run
from tests.support.sweeps import report, sweep

HOSTILE = '=cmd|"x"!A1;@SUM(1)\n-2+3'


def export(lab, kind, *more, status=0):
    return lab.pat("export", lab.run_folder, "--format", kind, *more, status=status).stdout


def test_a_sweep_exports_in_every_format(lab, serve):
    def script(asked):
        if len(asked.messages) == 2:
            return Say(text="Let me think.")
        faulty = (("shell", '{"command": '), ("shell", '{"timeout": 1e999}'))
        return Say(calls=by_seed(asked).calls + faulty)

    sweep(lab, serve(script), team_sizes="1,2", agents=4, turns=2)
    status = lab.status()

    export(lab, "csv", "--out", table := lab.folder / "teams.csv")
    curves = [
        [g["expected_best"] for g in report(lab, s)["groups"]] for s in (table, lab.run_folder)
    ]
    assert curves[0] == curves[1]
    assert {row["holdout"] for row in csv.DictReader(table.open())} == {"7654321.0"}
    export(lab, "jsonl", "--out", table, status=2)

    records = [json.loads(line) for line in export(lab, "jsonl").splitlines()]
    tokens = sum(record["generated_tokens"] for record in records if record["type"] == "turn")
    assert tokens == status["usage"]["generated_tokens"] == 160
    times = [record["at"] for record in records if record["run"] == "number-k2"]
    assert times == sorted(times)

    assert "8 trajectory files" in export(lab, "atif")
    for file in lab.run_folder.glob("export/atif/*/*.json"):
        trajectory = Trajectory.model_validate_json(file.read_text())
        sources = [step.source for step in trajectory.steps]
        assert sources == ["system", "user", "user", "agent", "system", "agent"]
        last = trajectory.steps[-1]
        assert last.observation.results[1].content.startswith("Submission")
        assert last.tool_calls[2].extra == {"malformed_arguments": '{"command": '}
        assert trajectory.final_metrics.total_completion_tokens == 20

    export(lab, "best", "--out", lab.folder / "best")
    for cell in status["cells"]:
        answer = lab.folder / "best" / cell["run"].rpartition("/")[2] / "answer"
        assert float(answer.read_text()) == cell["best"]["score"]


@pytest.mark.parametrize("delimiter", ",;")
async def test_exported_text_is_never_a_formula(lab, delimiter):
    async with stored_run(lab.run_folder, run_spec(2, 1, task=HOSTILE, label=HOSTILE)) as run:
        for agent in ("a1", "a2"):
            await run.turn(agent, Usage(0, 0, 10_000))
        await run.submit("a1", Verdict("valid", -2.5, metrics={HOSTILE: 1.0, "score": 9.0}))
        await run.finish()
    lab.ctl("exclude", "t2", "--reason", HOSTILE)
    text = export(lab, "csv")
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
    assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} <= {"-2.5"}
    first, second = csv.DictReader(io.StringIO(text))
    assert (first["score"], first["metric score"], second["score"]) == ("-2.5", "9.0", "")


async def test_with_no_valid_submission_there_is_no_winner_to_export(lab):
    async with stored_run(lab.run_folder):
        export(lab, "best", "--out", lab.folder / "best", status=1)
    assert not (lab.folder / "best").exists()


async def test_files_of_different_experiments_stay_apart_and_an_excluded_winner_is_named(lab):
    files = []
    for name in ("small", "big"):
        spec = run_spec(1, 1)
        spec = spec.model_copy(update={"model": spec.model.model_copy(update={"name": name})})
        lab.run_folder = lab.folder / name
        async with stored_run(lab.run_folder, spec) as run:
            await run.submit("a1", Verdict("valid", 1), {"solution.py": ""})
            await run.finish()
        files.append(lab.folder / f"{name}.csv")
        export(lab, "csv", "--out", files[-1])
    assert [group.samples for group in analysis.report(*files).groups] == [1, 1]
    lab.ctl("exclude", "t1", "--reason", "gamed it")
    assert "t1, which is excluded: gamed it" in export(lab, "best")

    lab.run_folder = lab.folder
    export(lab, "best", status=2)
    assert "2 winning submissions" in export(lab, "best", "--out", lab.folder / "both")
