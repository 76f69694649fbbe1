"""The real llama-server behind the scheduler."""

import asyncio
import shutil
import signal

import pytest

from pat_tui.domain.errors import PatError
from pat_tui.domain.inference.chat import ChatRequest, ContextOverflow, Message
from pat_tui.domain.units import MIB
from pat_tui.serving.llamacpp import replica
from pat_tui.serving.llamacpp.build import ensure_program
from pat_tui.serving.llamacpp.server import Server
from pat_tui.serving.weights import model_files
from tests.support.lab import wait_until
from tests.support.pools import (
    Talker,
    converse,
    evaluated_per_new,
    local_pool,
    next_logprobs,
    opening,
)

pytestmark = pytest.mark.slow


@pytest.fixture(params=["small_model", "hybrid_model"])
def either_model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def wrapped(tmp_path):
    """A llama-server that first runs the given lines of shell."""

    def write(lines):
        script = tmp_path / "llama-server"
        script.write_text(f'#!/bin/sh\n{lines}\nexec {ensure_program(None, gpu=False).path} "$@"\n')
        script.chmod(0o755)
        return script

    return write


def talkers(count):
    return [Talker(f"a{number}", opening()) for number in range(count)]


def sources(agents):
    return [reply.service.cache for agent in agents for reply in agent.replies]


async def test_with_more_agents_than_slots_each_token_is_evaluated_about_once(either_model):
    agents = talkers(8)
    async with local_pool(
        either_model, slots=2, cache_ram=(8 if either_model.shape.state_bytes == 0 else 1) * MIB
    ) as pool:
        await converse(pool, agents, turns=8, team_size=4)
        assert evaluated_per_new(agents, pool.contexts.opening_tokens) <= 1.15
        assert pool.incidents == []
    assert set(sources(agents)) == {"cold", "opening", "slot", "memory", "disk"}
    assert sources(agents).count("cold") == 1


@pytest.mark.parametrize("rewrite", [False, True])
async def test_a_restored_context_gives_the_logprobs_of_a_cold_run(either_model, rewrite):
    async with local_pool(either_model, slots=1) as pool:
        # A quantised model's arithmetic depends on how a prompt is split into batches, so its cold
        # run goes turn by turn on the new server. The hybrid's weights are exact.
        cold = await next_logprobs(
            pool, rewrite=rewrite, at_once=bool(either_model.shape.state_bytes)
        )
        for stranger in ("first", "second"):
            restored = await next_logprobs(pool, stranger, rewrite=rewrite)
            assert restored == pytest.approx(cold, abs=1e-3)


async def test_a_saved_context_that_is_spoilt_costs_only_time(hybrid_model):
    first, second = talkers(2)
    async with local_pool(hybrid_model, slots=1) as pool:
        for talker in (first, second):
            pool.scheduler.join(talker.name, "t1", 0)
            await talker.turn(pool)
        for file in pool.contexts.store.links.glob("*.slot"):
            file.write_bytes(b"spoilt")
        await first.turn(pool)
        await second.turn(pool)
    assert first.replies[0].message == second.replies[0].message
    assert sources([first]) == ["cold", "cold"]
    assert sources([second]) == ["opening", "memory"]


async def test_with_no_room_to_save_every_turn_still_runs(hybrid_model):
    agents = talkers(4)
    async with local_pool(hybrid_model, slots=1, cache_ram=0, cache_disk=0) as pool:
        await converse(pool, agents, turns=3, team_size=4)
    assert set(sources(agents)) == {"cold", "slot"}


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGSTOP])
async def test_a_replica_that_dies_or_hangs_is_restarted_and_no_turn_is_lost(hybrid_model, sign):
    agents = talkers(8)
    async with local_pool(hybrid_model, slots=2, replicas=2, server_timeout=3) as pool:
        victim = pool.replicas[2].server.process
        talking = asyncio.create_task(converse(pool, agents, turns=20, team_size=4))
        while pool.replicas[2].usage.generated_tokens < 20:
            await asyncio.sleep(0.01)
        victim.send_signal(sign)
        await talking
        while not pool.replicas[2].server:
            await asyncio.sleep(0.05)
        assert victim.poll() is not None
        assert [text[:16] for text in pool.incidents] == ["Replica 2 failed"]
    assert {len(agent.replies) for agent in agents} == {20}


async def test_a_server_that_runs_out_of_memory_gets_fewer_slots(hybrid_model, wrapped):
    program = wrapped('case "$*" in *"-np "[3-9]*) echo "cudaMalloc: out of memory"; exit 1; esac')
    async with local_pool(hybrid_model, slots=6, llama_server=program) as pool:
        assert [sample.slots for sample in pool.sample().replicas] == [2]
        assert pool.incidents[0] == "Replica 1 ran out of memory; trying 6 slots and 22,118 tokens."
        assert pool.incidents[-1] == "Replica 1 ran out of memory; trying 2 slots and 9,830 tokens."

        with pool.replicas[1].log.open("a") as log:
            log.write("CUDA error: out of memory\n")
        pool.replicas[1].server.process.kill()
        await converse(pool, talkers(1), turns=1, team_size=1)
        assert [sample.slots for sample in pool.sample().replicas] == [1]


async def test_a_server_that_cannot_be_restarted_fails_the_turn_with_its_log(
    hybrid_model, wrapped, monkeypatch
):
    monkeypatch.setattr(replica, "_RESTART_PAUSES", (0, 0))
    async with local_pool(hybrid_model, slots=1, llama_server=wrapped("")) as pool:
        wrapped("echo the driver has gone; exit 1")
        pool.replicas[1].server.process.kill()
        with pytest.raises(PatError, match="the driver has gone"):
            await converse(pool, talkers(1), turns=1, team_size=1)


async def test_a_server_is_not_restarted_while_its_models_file_is_another(
    hybrid_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(replica, "_RESTART_PAUSES", (0,))
    model = shutil.copy(hybrid_model.path, tmp_path / "model.gguf")
    async with local_pool(model_files.inspect(model), slots=1) as pool:
        model.rename(tmp_path / "kept")
        model.write_bytes(hybrid_model.path.read_bytes() + b"more")
        pool.replicas[1].server.process.kill()
        talking = asyncio.create_task(converse(pool, talkers(1), turns=1, team_size=1))
        await asyncio.wait([talking], timeout=2)
        assert pool.replicas[1].server is None
        (tmp_path / "kept").replace(model)
        await talking


async def test_the_servers_overflow_is_known_for_what_it_is(hybrid_model):
    async with local_pool(hybrid_model, 1024, slots=1) as pool:
        pool.scheduler.join("a1", "t1", 0)
        with pytest.raises(ContextOverflow):
            await pool.reply("a1", ChatRequest([*opening(), Message("user", "x" * 2000)], 4, 0))


def test_two_replicas_share_a_run_which_survives_killing_one(lab, hybrid_model):
    lab.run(model=hybrid_model.path, agents=4, replicas=2, slots=1, turns=7, detach=True)
    wait_until(lambda: lab.value("SELECT count(DISTINCT replica) FROM turns") == 2)
    lab.kill_replica()
    lab.wait_for_end()
    assert lab.status()["state"] == "finished"
    assert {agent["turns"] for agent in lab.agents().values()} == {7}
    assert "restarting it" in lab.value("SELECT text FROM incidents")
    assert lab.value("SELECT min(replica_seconds) FROM turns") > 0


async def test_nothing_is_saved_on_a_server_that_leaks_between_agents(hybrid_model, monkeypatch):
    evaluate, previous = Server.evaluate, []

    async def leaking(server, slot, tokens, **options):
        """Like build 9222, which steps back into the previous occupant's checkpoint."""
        if options.get("n_probs") and len(previous[-1]) >= 64:
            tokens = [*previous[-1][:-4], *tokens[-4:]]
        previous.append(tokens)
        return await evaluate(server, slot, tokens, **options)

    monkeypatch.setattr(Server, "evaluate", leaking)
    agents = talkers(2)
    async with local_pool(hybrid_model, slots=1) as pool:
        assert "does not restore a slot cleanly" in pool.incidents[0]
        await converse(pool, agents, turns=4, team_size=2)
    assert set(sources(agents)) == {"cold", "slot"}
