import asyncio
import random

import pytest

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.inference.chat import ChatRequest, Message, TurnWithdrawn, Usage
from pat_tui.domain.inference.model import TokenPrices
from pat_tui.domain.inference.money import worst_cost
from pat_tui.engine.planning.runs import draft_run, plan_run
from pat_tui.engine.spend.spend_limit import SpendLimiter
from tests.support.imitations import Vllm


@pytest.mark.parametrize("seed", range(5))
async def test_the_worst_case_in_flight_never_passes_the_cap_and_little_is_left(seed):
    chance, stops, exposed = random.Random(seed), [], 0.0
    limiter = SpendLimiter(100, 0, stops.append)

    async def agent():
        nonlocal exposed
        while True:
            await limiter.reserve(most := chance.uniform(1, 5))
            exposed += most
            assert exposed <= 100
            for _ in range(chance.randrange(5)):
                await asyncio.sleep(0)
            charged = chance.choice([0, most / 10, most])
            exposed -= most - charged
            limiter.release(most, charged)

    endings = await asyncio.gather(*(agent() for _ in range(50)), return_exceptions=True)
    assert ({type(ending) for ending in endings}, len(stops)) == ({TurnWithdrawn}, 1)
    assert exposed > 95


def test_the_worst_case_takes_a_byte_for_a_token_until_the_server_has_counted_it():
    first = ChatRequest([Message("user", "宽" * 10_000)], 100, 0)
    then = ChatRequest([*first.messages, Message("note", "x" * 1000)], 100, 0)
    other = ChatRequest([Message("user", "y" * 30_000)], 100, 0)
    last, prices = (first, Usage(5000, 0, 50)), TokenPrices(1e6, 0, 2e6)
    assert worst_cost(prices, first) == 1024 + 30_064 + 200
    assert worst_cost(prices, then, last) == 5050 + 1064 + 200
    assert worst_cost(prices, other, last) == worst_cost(prices, first)


async def test_a_cap_needs_prices_for_the_model(tmp_path):
    with pytest.raises(BadInput, match="--dollars needs the token prices of smollm2-135m"):
        draft_run(RunOptions("prime-sums", 1, 1, model="smollm2-135m", dollars=5))
    (prices := tmp_path / "prices.toml").write_text('[models."other"]\ninput = 1\noutput = 2')
    with Vllm() as server:
        machine = MachineOptions(server=server.url)
        options = RunOptions("prime-sums", dollars=5, prices=prices, machine=machine)
        with pytest.raises(BadInput, match="has no token prices for Qwen/"):
            await plan_run(options, bool)
        prices.write_text('[models."qwen3.5-4b"]\ninput = 1\noutput = 2')
        assert (await plan_run(options, bool)).model.prices == TokenPrices(1, 1, 2)
