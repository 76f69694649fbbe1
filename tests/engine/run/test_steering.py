"""Steering a live engine, as docs/steering.md describes it."""

import asyncio
import json
import random
import time

import pytest
from aiohttp import web

from pat_tui.control.sending import deliver
from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.steering import Command
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from tests.support.lab import wait_until
from tests.support.scripted import Say, busy, call, paced, shell, steps, submit


def states(lab):
    return {name: agent["state"] for name, agent in lab.agents().items()}


def turns(lab, team):
    return lab.value("SELECT count(*) FROM turns WHERE team = ?", team)


def test_a_paused_team_spends_nothing_and_its_slots_go_to_the_others(lab, serve):
    in_flight, seen = set(), []

    async def script(asked):
        in_flight.add(asked.number)
        seen.append((time.time(), set(in_flight)))
        await asyncio.sleep(0.2)
        in_flight.remove(asked.number)
        return busy()

    lab.run(serve(script), agents=4, team_size=2, slots=2, working_time="1h", detach=True)
    wait_until(lambda: turns(lab, "t1"))
    assert lab.ctl("pause", "t1").stdout == "Done: pause t1.\n"
    before, others = lab.status()["teams"][0], turns(lab, "t2")
    wait_until(lambda: turns(lab, "t2") > others + 10)
    assert lab.status()["teams"][0] == before
    assert before["state"] == "paused"

    ordered = lab.value("SELECT at FROM commands")
    since = [agents for at, agents in seen if at > ordered + 0.05]
    assert set().union(*since[2:]) == {3, 4}
    assert {3, 4} in since[:3]

    lab.ctl("resume", "t1")
    wait_until(lambda: lab.agents()["a1"]["turns"] > before["agents"][0]["turns"])


def test_resuming_a_team_keeps_its_agents_own_pauses(lab, serve):
    lab.run(serve(paced(steps())), agents=2, detach=True)
    for command in (["pause", "a1"], ["pause", "t1"], ["pause"]):
        lab.ctl(*command)
    assert lab.status()["state"] == "paused"
    assert "a2 is paused only because t1 is" in lab.ctl("resume", "a2", status=2).stderr
    lab.ctl("resume")
    lab.ctl("resume", "T1")
    assert states(lab) == {"a1": "paused", "a2": "running"}


def test_a_stopped_team_keeps_its_score_and_forfeits_its_budget(lab, serve):
    lab.run(serve(paced(steps(submit(7)))), agents=2, team_size=1, tokens="1M", detach=True)
    wait_until(lambda: lab.value("SELECT count(*) FROM verdicts") == 2)
    lab.ctl("stop", "t1")
    agent = lab.agents()["a1"]
    assert (agent["state"], agent["score"], agent["remaining"]["tokens"]) == ("stopped", 7, 0)
    assert agent["forfeited"]["tokens"] + agent["generated_tokens"] == 10**6
    assert "Nothing to do" in lab.ctl("stop", "t1").stdout
    assert "final" in lab.ctl("resume", "t1", status=2).stderr
    assert "work solo" in lab.ctl("move", "a2", "t1", status=2).stderr
    lab.ctl("stop", "a2")
    lab.wait_for_end()
    assert lab.status()["state"] == "finished"


def test_a_moved_agent_takes_its_context_and_files_and_leaves_its_posts_and_scores(lab, serve):
    def script(asked):
        if "moved to team t2" in asked.last:
            return Say(calls=(*shell("cat answer").calls, *call("forum_list").calls))
        post = call("forum_post", title="old", body="")
        return steps(submit(7), post)(asked) if asked.number == 1 else busy()

    server = serve(paced(script))
    lab.run(server, agents=4, team_size=2, detach=True)
    wait_until(lambda: lab.value("SELECT count(*) FROM posts"))
    for _ in range(2):
        lab.ctl("post", "t2", "Welcome", "- a body")
        lab.ctl("move", "a1", "t2")

    def results():
        return [result for result in lab.results() if result and result != "Saved."]

    wait_until(lambda: len(results()) == 5)
    assert results()[-2:] == ["7", "1 post:\n#1 by operator (score none, unread): Welcome"]
    assert "Score: 7" in json.dumps(server.asked_by(1)[-1].messages)
    status = lab.status()
    assert [(t["score"], t["posts"], len(t["agents"])) for t in status["teams"]] == [
        (7, 1, 1),
        (None, 1, 3),
    ]
    assert status["interventions"] == 2


def test_reallocation_splits_the_unspent_budget_and_revives_finished_agents(lab, serve):
    async def script(asked):
        await asyncio.sleep(0 if asked.number > 2 else 0.5)
        return busy()

    lab.run(serve(script), agents=4, team_size=2, turns=40, detach=True)
    wait_until(lambda: lab.status()["teams"][1]["state"] == "finished")
    lab.ctl("reallocate", "t1", "--to", "t2")
    lab.wait_for_end()
    spent = [agent["turns"] for agent in lab.agents().values()]
    assert list(states(lab).values()) == ["stopped", "stopped", "finished", "finished"]
    assert sum(spent) == 160
    assert spent[2] > 40
    assert abs(spent[2] - spent[3]) <= 1


def test_a_team_can_be_excluded_after_the_end_but_not_paused(lab, serve):
    lab.run(serve(steps()), agents=1, turns=1)
    lab.ctl("exclude", "t1", "--reason", "gamed it")
    assert lab.status()["teams"][0]["excluded"] == "gamed it"
    assert "not running" in lab.ctl("pause", status=1).stderr


@pytest.mark.parametrize("seed", range(3))
def test_any_steering_conserves_the_budget_and_moves_no_post_or_score(lab, serve, seed):
    def script(asked):
        post = call("forum_post", title=f"by a{asked.number}", body="")
        return submit(asked.number * 100 + asked.turn) if asked.turn % 40 == 1 else post

    budget = {"tokens": 3001, "turns": 700, "working_time": "1h"}
    lab.run(serve(paced(script, 0.02)), agents=12, team_size=2, detach=True, **budget)
    chance = random.Random(seed)
    teams, agents = [f"t{n}" for n in range(1, 7)], [f"a{n}" for n in range(1, 13)]
    recorded, accepted = set(), 0
    with Reader(RunFolder(lab.run_folder)) as reader:
        for number in range(60):
            team, other = chance.sample(teams, 2)
            agent, anyone = chance.choice(agents), chance.choice([*teams, *agents])
            commands = {
                Command(action="pause", target=anyone): 3,
                Command(action="resume", target=anyone): 6,
                Command(action="move", target=agent, to=team): 4,
                Command(action="post", target=team, title=str(number)): 1,
                Command(action="stop", target=agent): 0.5,
                Command(action="reallocate", target=team, to=other): 1,
            }
            try:
                asyncio.run(deliver(reader, *chance.choices([*commands], [*commands.values()])))
                accepted += 1
            except PatError:
                continue
            accounts = reader.accounts()
            assert sum(account.granted.tokens for account in accounts) == 12 * 3001
            assert sum(account.granted.turns for account in accounts) == 12 * 700
            assert sum(account.granted.seconds for account in accounts) == pytest.approx(12 * 3600)
            now = {*lab.rows("SELECT team, number, title FROM posts")}
            now |= {*lab.rows("SELECT team, agent, digest FROM submissions")}
            assert now >= recorded
            recorded = now
    lab.ctl("stop")

    assert accepted > 30
    assert lab.value("SELECT count(*) FROM ledger WHERE kind = 'transfer'") > 0
    for agent in lab.agents().values():
        for unit, spent in (("tokens", "generated_tokens"), ("turns", "turns")):
            parts = agent[spent] + agent["remaining"][unit] + agent["forfeited"][unit]
            assert agent["granted"][unit] == parts
    for table in ("posts", "submissions"):
        assert not lab.rows(
            f"SELECT * FROM {table} x WHERE agent IS NOT NULL AND team != (SELECT team FROM "
            "memberships WHERE agent = x.agent AND after_turn < x.turn ORDER BY id DESC)"
            + (" AND NOT automatic" if table == "submissions" else "")
        )


def test_a_paused_agents_background_jobs_stand_still(lab, serve):
    job = shell("while :; do echo >> ticks; sleep 0.02; done &")
    lab.run(serve(paced(steps(job))), agents=1, detach=True)
    ticks = lab.run_folder / "workspaces" / "a1" / "ticks"
    wait_until(ticks.exists)
    lab.ctl("pause")
    wait_until(lambda: states(lab)["a1"] == "paused")
    count = ticks.stat().st_size
    time.sleep(0.5)
    assert ticks.stat().st_size == count
    lab.ctl("resume")
    wait_until(lambda: ticks.stat().st_size > count)


def test_budget_that_is_given_to_a_lost_agent_revives_it(lab, serve):
    def script(asked):
        refused = asked.number == 2 and not lab.rows("SELECT * FROM commands")
        return web.Response(status=400) if refused else busy()

    lab.run(serve(paced(script)), agents=2, team_size=1, turns=10_000, detach=True)
    wait_until(lambda: states(lab)["a2"] == "lost")
    lab.ctl("reallocate", "t1", "--to", "t2")
    wait_until(lambda: lab.agents()["a2"]["turns"])
    assert lab.agents()["a1"]["forfeited"]["turns"] == 0
