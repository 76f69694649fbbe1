"""The real llama-server behind pat's scheduler, with no engine and no containers."""

import asyncio
import random
from contextlib import asynccontextmanager
from dataclasses import replace

from pat_tui.domain.experiment.options import MachineOptions
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.chat import ChatRequest, Message
from pat_tui.domain.inference.model import Sampling
from pat_tui.engine.planning.local import request_for, serving_of, this_machine
from pat_tui.host.folders import private_folder
from pat_tui.host.hardware import usable_gpus
from pat_tui.serving.llamacpp.local_pool import open_local
from pat_tui.serving.llamacpp.placement import place

_WORDS = "red old box dog run sea map key car sun top cut net bag log war oil bed arm cup".split()  # noqa: SIM905


def words(count, seed):
    """A token each, for a usual tokenizer."""
    return " ".join(random.Random(seed).choices(_WORDS, k=count))


def opening(length=100):
    return [Message("system", words(length, "system")), Message("user", "Describe the results.")]


def model_spec(context, digest=None):
    sampling = Sampling(temperature=0)
    return ModelSpec(name="model", hash=digest, context=context, reply_tokens=64, sampling=sampling)


@asynccontextmanager
async def local_pool(weights, context=4096, *, gpus=(), spare_slots=0, kv_tokens=None, **options):
    """The pool, with what it has reported as `incidents`. `options` are MachineOptions."""
    options = MachineOptions(gpus=gpus, **options)
    wishes = replace(request_for(options, 100, context, context), most_tokens=kv_tokens)
    placement = place(weights.size, weights.shape, this_machine(usable_gpus(gpus)), wishes)
    changes = {"spare_slots": spare_slots, "threads": 1}  # tests share the cores
    plans = [plan.model_copy(update=changes) for plan in placement.replicas]
    serving = serving_of(weights, replace(placement, replicas=tuple(plans)), options)
    model, incidents = model_spec(context, weights.hash), []
    async with (
        private_folder() as logs,
        open_local(serving, model, logs.joinpath, incidents.append) as pool,
    ):
        pool.incidents = incidents
        yield pool


class Talker:
    """One agent's conversation. After each reply it hears a result that is its own."""

    def __init__(self, name, start, result_words=16, reply_tokens=4):
        self.name = name
        self.messages = list(start)
        self.replies = []
        self._result_words = result_words
        self._reply_tokens = reply_tokens

    @property
    def request(self):
        return ChatRequest(list(self.messages), self._reply_tokens, 0)

    def hear(self, reply):
        self.replies.append(reply)
        result = words(self._result_words, f"{self.name} {len(self.replies)}")
        self.messages += [reply.message, Message("note", result)]

    async def turn(self, pool, **options):
        self.hear(await pool.reply(self.name, self.request, ignore_eos=True, **options))


async def converse(pool, talkers, turns, team_size):
    async def talk(talker):
        for _ in range(turns):
            await talker.turn(pool)
        pool.leave(talker.name)

    for number, talker in enumerate(talkers):
        pool.scheduler.join(talker.name, f"t{number // team_size}", 0)
    await asyncio.gather(*map(talk, talkers))


def evaluated_per_new(talkers, also_evaluated=0):
    """The opening that all share is new only once."""
    evaluated, new = also_evaluated, talkers[0].replies[0].usage.prompt_tokens
    for talker in talkers:
        usages = [reply.usage for reply in talker.replies]
        evaluated += sum(usage.prompt_tokens - usage.cached_tokens for usage in usages)
        new += usages[-1].prompt_tokens - usages[0].prompt_tokens
        new -= sum(usage.generated_tokens for usage in usages[:-1])
    return evaluated / new


async def next_logprobs(pool, stranger=None, *, rewrite=False, at_once=False):
    """For an agent's fourth turn, after `stranger` has had the pool's only slot.

    With `rewrite`, the server must step back over the last reply. With `at_once`, it evaluates
    the whole prompt afresh.
    """
    own, server = Talker("own", opening()), pool.replicas[1].server
    for talker in [own, *([Talker(stranger, opening(), result_words=9)] if stranger else [])]:
        pool.scheduler.join(talker.name, talker.name, 0)
        for _ in range(3):
            await talker.turn(pool)
    if rewrite:
        own.messages[-2] = Message("assistant", "Other words.")
    async with pool.scheduler.lease(own.name) as lease:
        source = await pool.contexts.load(server, lease, own.name, own.request, pool.profile)
        prompt = await server.tokens(await server.rendered(own.request, pool.profile))
        answer = await server.evaluate(0, prompt, n_predict=1, n_probs=5, cache_prompt=not at_once)
    for name in ("own", stranger):
        pool.leave(name)
    assert source in (("memory", "disk") if stranger else ("slot",))
    assert at_once or answer["timings"]["prompt_n"] < len(prompt) / 3
    return [token["logprob"] for token in answer["completion_probabilities"][0]["top_logprobs"]]
