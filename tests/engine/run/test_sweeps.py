import json
from collections import Counter

import pytest

from tests.support.lab import wait_until
from tests.support.scripted import Say, busy, by_seed, paced
from tests.support.sweeps import cells, report, rows, sweep


def talk(_):
    return Say(text="Thinking.")


def test_each_cell_gets_its_own_settings_and_seeds_on_one_server(lab, serve):
    server = serve(talk)
    (prompts := lab.folder / "terse").mkdir()
    (prompts / "system.jinja").write_text("Be terse with {{ peers }} peers.")
    varied = [f"--vary={axis}" for axis in ("forum=on,off", f"prompts=default,{prompts}")]
    printed = sweep(lab, server, *varied, team_sizes="1,2", agents=2, turns=1, label="x").stdout

    assert "Size: 6 cells, 8 teams, 12 agents" in printed  # solo agents have no forum to vary
    assert "8 of 8 teams finished" in printed
    assert cells(lab)["number-k2-forum-off-prompts-default"]["label"] == (
        "x, forum=off, prompts=default"
    )
    bodies = {asked.body["seed"]: asked.body for asked in server.requests}
    assert len(bodies) == 12
    for cell, seed in rows(lab, "SELECT seed FROM agents"):
        system, text = bodies[seed]["messages"][0]["content"], json.dumps(bodies[seed])
        assert ("forum" in text) == ("forum-on" in cell)
        terse = f"Be terse with {int('k2' in cell)} peers."
        assert (system == terse) == ("default" not in cell)
    assert not lab.processes()


def test_cells_advance_together_and_few_teams_are_under_way_at_once(lab, serve):
    server = serve(paced(lambda _: busy(), 0.02))
    sweep(lab, server, "--vary=temperature=0.2,0.9", team_sizes="1,3", agents=12, turns=4, slots=2)

    query = "SELECT min(t.at), max(t.at), count(DISTINCT agent) FROM turns t GROUP BY team"
    spans = rows(lab, query)
    for moment in (span[2] for span in spans):
        done = Counter({cell: 0 for cell, *_ in spans})
        for cell, _, end, agents in spans:
            done[cell] += agents * (end <= moment)
        assert max(done.values()) - min(done.values()) <= 6
        assert sum(agents for _, start, end, agents in spans if start <= moment <= end) <= 10
    temperature = {asked.body["seed"]: asked.body["temperature"] for asked in server.requests}
    for cell, seed in rows(lab, "SELECT seed FROM agents"):
        assert cell.endswith(f"temperature-{temperature[seed]}")


def test_a_sweep_is_steered_survives_a_kill_and_is_extended(lab, serve):
    held = True

    async def script(asked):
        return await paced(by_seed, 600 if held else 0)(asked)

    server = serve(script)
    options = {"team_sizes": "1,2", "agents": 4, "turns": 2, "slots": 1}
    sweep(lab, server, **options, detach=True)
    assert "already running" in sweep(lab, server, **options, status=1).stderr
    assert "number-k2" in lab.ctl("pause", "t1", status=2).stderr
    lab.ctl("pause", "number-k2/t2")
    lab.ctl("exclude", "number-k1/t4", "--reason", "a test")
    lab.ctl("pause")
    status = lab.status()
    assert (status["state"], status["interventions"]) == ("paused", 4)
    lab.close()
    wait_until(lambda: not lab.processes())
    assert lab.status()["state"] == "interrupted"

    held = False
    lab.pat("resume", lab.run_folder, "--detach")
    lab.ctl("resume")
    wait_until(lambda: len(rows(lab, "SELECT 1 FROM states WHERE state = 'finished'")) == 6)
    assert [team["state"] for team in cells(lab)["number-k2"]["teams"]] == ["finished", "paused"]
    lab.ctl("resume", "number-k2/t2")
    wait_until(lambda: not lab.processes())
    before = rows(lab, "SELECT agent, number, at FROM turns")
    assert (lab.status()["state"], len(before)) == ("finished", 16)

    other = options | {"team_sizes": 3, "agents": 3, "turns": 3, "dry_run": True}
    assert "differs in its budget" in sweep(lab, server, **other, status=2).stderr
    printed = sweep(lab, server, **options | {"team_sizes": "2,3", "agents": 6}).stdout
    assert "Size: 2 cells, 5 teams, 12 agents; 2 teams already finished" in printed
    after = rows(lab, "SELECT agent, number, at FROM turns")
    assert set(before) < set(after)
    assert "Sweep: finished" in sweep(lab, server, **options, detach=True).stdout
    assert len(after) == 2 * (4 + 6 + 6)
    groups = {group["team_size"]: group for group in report(lab)["groups"]}
    counts = {size: (group["samples"], group["left_out"]) for size, group in groups.items()}
    assert counts == {1: (3, 1), 2: (3, 0), 3: (2, 0)}


def test_wall_time_stops_every_cell_and_a_stopped_cell_spares_the_rest(lab, serve):
    server = serve(paced(talk, 0.2))
    options = {"team_sizes": "1,2", "agents": 2, "turns": 1000}
    assert "pat resume" in sweep(lab, server, **options, wall_time=2).stdout
    assert {cell["state"] for cell in cells(lab).values()} == {"stopped"}

    lab.pat("resume", lab.run_folder, "--wall-time", "1h", "--detach")
    lab.ctl("stop", "number-k1")
    assert [cell["state"] for cell in cells(lab).values()] == ["stopped", "running"]
    refusal = lab.pat("resume", lab.run_folder / "number-k1", status=1)
    assert "cell of a sweep that is running" in refusal.stderr
    lab.ctl("stop")
    assert lab.status()["state"] == "stopped"
    assert not lab.containers()


def test_real_models_are_each_loaded_once(lab, small_model, hybrid_model):
    models = f"--vary=model=smollm2-135m,{hybrid_model.path}"
    options = {"team_sizes": "1,2", "agents": 2, "turns": 2, "tokens": 24, "context": 4096}
    sweep(lab, None, models, **options, slots=1)
    assert (lab.run_folder / "logs" / "replica-1.log").read_text().count("listening on") == 2
    assert {cell["state"] for cell in cells(lab).values()} == {"finished"}
    hashes = Counter(row[1] for row in rows(lab, "SELECT spec ->> '$.model.hash' FROM run"))
    assert hashes == {small_model.hash: 2, hybrid_model.hash: 2}


@pytest.mark.parametrize("file", ["verifier/verify.py", "instruction.md"])
def test_a_task_that_is_edited_before_a_later_stage_is_refused(lab, serve, file):
    def editing(asked):
        (lab.task / file).write_text("print('{\"score\": 500}')")
        return by_seed(asked)

    failed = sweep(
        lab, serve(editing), "--vary=slots=1,2", team_sizes=1, teams=1, turns=1, status=1
    )
    assert "has changed" in failed.stderr
    assert [cell["state"] for cell in cells(lab).values()] == ["finished", "failed"]
    assert [score < 500 for _, score in rows(lab, "SELECT score FROM bests")] == [True]
