import json

import pytest

from tests.support.lab import VERIFIER, write_task
from tests.support.scripted import steps, submit


@pytest.mark.parametrize(
    ("verifier", "answer", "status", "verdict"),
    [
        (VERIFIER, "2.5", 0, ("valid", 2.5)),
        (VERIFIER, "x", 1, ("invalid", None)),
        ("1 / 0", "2.5", 3, ("error", None)),
    ],
    ids=["valid", "invalid", "error"],
)
def test_verify_prints_the_verdict_and_exits_by_it(lab, verifier, answer, status, verdict):
    write_task(lab.task, verifier=verifier)
    (lab.task / "workspace" / "answer").write_text(answer)
    done = lab.pat("verify", lab.task, lab.task / "workspace", "--json", status=status)
    printed = json.loads(done.stdout)
    assert (printed["status"], printed["score"]) == verdict


@pytest.mark.parametrize(("task", "score"), [("prime-sums", 2), ("circle-packing", 2.29)])
def test_each_bundled_task_is_listed_and_its_starting_files_are_valid(lab, task, score):
    assert task in lab.pat("task", "list").stdout
    printed = json.loads(lab.pat("verify", task, f"tasks/{task}/workspace", "--json").stdout)
    assert printed["score"] == pytest.approx(score, abs=1e-3)


def test_status_keeps_the_documented_fields_and_finds_the_latest_run(lab, serve):
    lab.run(serve(steps(submit(2.5))), agents=1, turns=1)
    status = json.loads(lab.pat("status", "--json").stdout)
    (team,) = status["teams"]
    (agent,) = team["agents"]
    expected = [
        (status, {"state": "finished", "pid": None, "direction": "maximize", "interventions": 0}),
        (status["best"], {"team": "t1", "agent": "a1", "score": 2.5}),
        (status["usage"], {"cached_tokens": 0, "generated_tokens": 10}),
        (team, {"id": "t1", "state": "finished", "score": 2.5, "posts": 0, "submissions": 1}),
        (agent, {"id": "a1", "state": "finished", "score": 2.5, "turns": 1}),
        (agent, {"generated_tokens": 10, "context_tokens": status["usage"]["prompt_tokens"] + 10}),
    ]
    for found, fields in expected:
        assert {name: found[name] for name in fields} == fields


def test_doctor_passes_here_and_gives_the_fix_for_a_missing_engine(lab):
    assert json.loads(lab.pat("doctor", "--json").stdout)["ok"]
    done = lab.pat("doctor", "--json", "--llama-server", lab.folder / "absent", status=1)
    failed = {c["name"]: c["fix"] for c in json.loads(done.stdout)["checks"] if not c["ok"]}
    assert list(failed) == ["engine", "model"]
    assert all(failed.values())


def test_model_list_names_every_preset_and_the_best_that_fits(lab):
    printed = lab.pat("model", "list").stdout
    assert "qwen3.8-27b" in printed
    assert "The best that fits this machine is" in printed


def test_a_real_model_drives_a_whole_run(lab, small_model):
    options = ["--model", "smollm2-135m", "--agents", 4, "--team-size", 4, "--slots", 1]
    lab.pat("demo", "--out", lab.run_folder, *options, "--turns", 4, "--tokens", "1k")
    assert {agent["turns"] for agent in lab.agents().values()} == {4}
    assert lab.value("SELECT spec ->> '$.model.hash' FROM run") == small_model.hash
    assert lab.value("SELECT count(*) FROM calls WHERE result NOT LIKE 'Error%'") > 0
    assert lab.value("SELECT count(*) FROM turns WHERE cache = 'memory'") > 0
    assert lab.status()["cache_misses"] == 0
