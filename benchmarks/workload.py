"""Conversations like agents': long replies, contexts that grow, and commands of mixed length.

The released pat runs this too (released.py), so it may import only what that has.
"""

import asyncio
import random
import time
from dataclasses import dataclass

from pat_tui.domain.inference.chat import ChatRequest, Message

WORDS = "red old box dog run sea map key car sun top cut net bag log war oil bed arm cup".split()  # noqa: SIM905
_COMMANDS = ((0.05, 6), (0.5, 3), (4.0, 1))  # seconds, and how often


@dataclass(frozen=True)
class Work:
    """The KV cache holds `room` whole contexts. Each reply has `shortest` tokens or more."""

    room: int
    agents: int
    team_size: int
    turns: int = 3
    context: int = 4096
    shortest: int = 200
    first_results: tuple[float, float] = (0.005, 0.1)  # of a context

    @property
    def kv_tokens(self):
        return self.room * self.context

    def conversations(self):
        return [Conversation(self, number) for number in range(self.agents)]


@dataclass(frozen=True)
class Pass:
    """`failures` are replies that the server failed, and `preemptions` those that pat stopped."""

    tokens_per_second: float
    evaluated_per_new: float
    failures: int = 0
    preemptions: int = 0


class Conversation:
    """Its lengths are its own, and the same on every side. A word is a token."""

    def __init__(self, work, number):
        self.name, self.team = f"a{number}", f"t{number // work.team_size}"
        self.usages = []
        self._work, self._chance = work, random.Random(number)
        system = " ".join(random.Random(-1).choices(WORDS, k=work.context // 40))
        self._messages = [Message("system", system), Message("user", "Describe the results.")]
        self._hear(*work.first_results)

    async def talk(self, ask):
        """`ask` takes a request and llama-server's options. The cap is pat's usual quarter."""
        work = self._work
        for left in reversed(range(work.turns)):
            tokens = self._chance.randint(work.shortest, work.shortest * 3 // 2)
            request = ChatRequest(list(self._messages), work.context // 4, len(self.usages))
            reply = await ask(request, n_predict=tokens, ignore_eos=True)
            assert reply.usage.generated_tokens == tokens, reply.usage
            self.usages.append(reply.usage)
            self._messages.append(reply.message)
            self._hear(0.002, 0.025)
            seconds = self._chance.choices(*zip(*_COMMANDS, strict=True))[0]
            await asyncio.sleep(seconds if left else 0)

    def _hear(self, least, most):
        count = int(self._work.context * self._chance.uniform(least, most))
        self._messages.append(Message("note", " ".join(self._chance.choices(WORDS, k=count))))


async def through_pool(pool, work):
    """With pat's scheduler, of this release or the earlier one."""
    conversations = work.conversations()

    async def talk(conversation):
        await conversation.talk(lambda *a, **k: pool.reply(conversation.name, *a, **k))
        pool.leave(conversation.name)

    for conversation in conversations:
        pool.scheduler.join(conversation.name, conversation.team, 0)
    seconds = await timed(map(talk, conversations))
    return summary(work, conversations, seconds, pool.contexts.opening_tokens)


async def timed(talks):
    start = time.monotonic()
    await asyncio.gather(*talks)
    return time.monotonic() - start


def summary(work, conversations, seconds, also_evaluated=0, failures=0):
    """The opening, which all share, is new only once. A reply is not new."""
    usages = [conversation.usages for conversation in conversations]
    generated = sum(usage.generated_tokens for own in usages for usage in own)
    evaluated = sum(usage.prompt_tokens - usage.cached_tokens for own in usages for usage in own)
    new = sum(own[-1].prompt_tokens + own[-1].generated_tokens for own in usages) - generated
    shared = max(work.context // 40, *(own[0].cached_tokens for own in usages))
    new -= (len(usages) - 1) * shared
    return Pass(generated / seconds, (evaluated + also_evaluated) / new, failures)
