"""A scripted model that a test directs one reply at a time, for stories with several agents."""

import asyncio
from collections import defaultdict

from tests.support.lab import wait_until
from tests.support.scripted import Say

TURNS = 50


class Director:
    """A script. A reply waits until the test has given it, and is given again after a restart."""

    def __init__(self, lab):
        self._lab = lab
        self._replies = defaultdict(list)

    async def __call__(self, asked):
        turn = sum(message["role"] == "assistant" for message in asked.messages)
        while len(self._replies[asked.number]) <= turn:
            await asyncio.sleep(0.02)
        return self._replies[asked.number][turn]

    def __getitem__(self, agent):
        """A function that makes the agent's next reply, and returns its last call's result."""

        def reply(say: Say):
            count = len(self._lab.results(agent)) + len(say.calls)
            self._replies[int(agent[1:])].append(say)
            wait_until(lambda: any(self._lab.results(agent)[count - 1 :]))
            return self._lab.results(agent)[-1]

        return reply

    def start(self, serve, **options):
        self.server = serve(self)
        self._lab.run(self.server, turns=TURNS, slots=16, detach=True, **options)
        return self
