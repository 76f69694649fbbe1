"""Agents that share one pool of KV tokens on the real llama-server."""

import asyncio
from dataclasses import replace

import pytest

from pat_tui.domain.inference.chat import ChatRequest, Message
from tests.support.pools import Talker, converse, evaluated_per_new, local_pool, opening

CONTEXT = 2048


def talkers(*result_words, reply_tokens=64):
    return [
        Talker(f"a{number}", opening(10), words, reply_tokens)
        for number, words in enumerate(result_words)
    ]


def failures(pool):
    log = pool.replicas[1].log.read_text()
    return [line for line in log.splitlines() if "KV cache" in line or "exceeded" in line]


async def most_at_once(pool, talking):
    talking, most = asyncio.create_task(talking), 0
    while not talking.done():
        most = max(most, len(pool.scheduler.generating))
        await asyncio.sleep(0.001)
    await talking
    return most


@pytest.mark.parametrize("kv_type", ["f16", "q8_0"])
async def test_short_contexts_share_the_room_of_one_long_one_and_it_never_fills(
    hybrid_model, kv_type
):
    agents = talkers(2, 2, 2, 10, 10, 30, 30, 85)
    async with local_pool(
        hybrid_model, CONTEXT, slots=4, spare_slots=2, kv_tokens=CONTEXT, kv_type=kv_type
    ) as pool:
        assert await most_at_once(pool, converse(pool, agents, turns=5, team_size=4)) == 4
        assert failures(pool) == pool.incidents == []
        assert evaluated_per_new(agents, pool.contexts.opening_tokens) <= 1.15
    assert agents[-1].replies[-1].usage.prompt_tokens > 0.8 * CONTEXT


async def test_a_context_stays_in_a_spare_slot_while_others_generate(hybrid_model):
    agents = talkers(2, 2, 2, 2, reply_tokens=4)
    async with local_pool(hybrid_model, CONTEXT, slots=2, spare_slots=2) as pool:
        assert await most_at_once(pool, converse(pool, agents, turns=6, team_size=4)) == 2
    assert {reply.service.cache for agent in agents for reply in agent.replies[1:]} == {"slot"}


async def long_replies_after_short_ones(pool):
    """Four replies of 1,000 tokens each begin with room for a few, in a pool of 2,048."""
    await converse(pool, talkers(2, 2, reply_tokens=2), turns=5, team_size=2)
    agents = talkers(2, 2, 2, 2, reply_tokens=2)
    for agent in agents:
        pool.scheduler.join(agent.name, "t1", 0)
        await agent.turn(pool)
        agent._reply_tokens = 1000
    await converse(pool, agents, turns=1, team_size=1)
    assert [agent.replies[1].usage.generated_tokens for agent in agents] == [1000] * 4
    assert "missed" not in [agent.replies[1].service.cache for agent in agents]


async def test_replies_that_outgrow_the_pool_give_way_before_it_fills(hybrid_model):
    async with local_pool(hybrid_model, CONTEXT, slots=4, kv_tokens=CONTEXT) as pool:
        await long_replies_after_short_ones(pool)
        assert pool.preemptions >= 1
        assert pool.incidents == []


async def test_no_turn_is_lost_if_the_pool_fills_before_pat_notices(hybrid_model):
    async with local_pool(hybrid_model, CONTEXT, slots=4, kv_tokens=CONTEXT) as pool:
        client = pool.replicas[1].server.client
        chat = client.chat
        client.chat = lambda request, *a, **k: chat(replace(request, on_tokens=None), *a, **k)
        await long_replies_after_short_ones(pool)
        assert failures(pool)
        assert "A KV pool filled" in pool.incidents[0]


async def test_a_saved_context_outlasts_a_restore_that_is_cut_short(hybrid_model):
    first, second = talkers(2, 2, reply_tokens=4)
    async with local_pool(hybrid_model, CONTEXT, slots=1) as pool:
        for talker in (first, second):
            pool.scheduler.join(talker.name, "t1", 0)
            await talker.turn(pool)
        server, begun = pool.replicas[1].server, asyncio.Event()
        server.restore = lambda *_: (begun.set(), asyncio.sleep(60))[1]
        turn = asyncio.create_task(first.turn(pool))
        await begun.wait()
        turn.cancel()
        await asyncio.wait([turn])
        del server.restore
        await first.turn(pool)
    assert first.replies[1].service.cache == "memory"


async def test_a_reply_ends_at_the_agents_context_though_the_pool_has_more(hybrid_model):
    async with local_pool(hybrid_model, 1024, slots=4) as pool:
        pool.scheduler.join("a1", "t1", 0)
        request = ChatRequest([*opening(10), Message("user", "x" * 800)], 256, 0)
        reply = await pool.reply("a1", request, ignore_eos=True)
    assert reply.cut_off
    assert reply.usage.prompt_tokens + reply.usage.generated_tokens == 1024
