"""One agent's life in a run: its turns, and between them whatever the operator has ordered."""

import asyncio
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pat_tui.agent.harnesses.harness import AgentDeps, Harness
from pat_tui.agent.harnesses.registry import make_harness
from pat_tui.agent.prompting import Prompts
from pat_tui.agent.tools.toolbox import Toolbox
from pat_tui.domain.errors import AgentLost
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.experiment.history import SavedContext
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.steering import Command, DesiredState, Transfer
from pat_tui.domain.inference.chat import ChatRequest, Reply, TurnWithdrawn
from pat_tui.engine.health.auto_pause import AutoPause
from pat_tui.engine.run.forums import Forums, OwnForum
from pat_tui.engine.run.model_client import ModelClient
from pat_tui.engine.run.recorder import AgentRecorder
from pat_tui.engine.run.submissions import Submissions
from pat_tui.sandbox.shell import ContainerShell


@dataclass(frozen=True)
class RunContext:
    """What a run's members share. `give` credits a stopped agent's budget to others.

    Only the teams that have been `admitted` take turns.
    """

    spec: RunSpec
    desired: DesiredState
    admitted: Container[str]
    pool: ModelClient
    forums: Forums
    prompts: Prompts
    halting: asyncio.Event
    holds: AutoPause
    memory: Callable[[str], SavedContext]
    give: Callable[[Budget, Command], Sequence[Transfer]]
    rested: Callable[[], None]


class AgentRunner:
    """Every step compares the roster with what is stored, so any step can follow a crash."""

    def __init__(
        self,
        context: RunContext,
        recorder: AgentRecorder,
        shell: ContainerShell,
        submissions: Submissions,
        seed: int,
    ) -> None:
        self.id = recorder.agent
        self.recorder = recorder
        self.shell = shell
        self.loss: AgentLost | None = None
        self.resting = False
        self.complied = asyncio.Event()
        self._context = context
        self._submissions = submissions
        self._wake = asyncio.Event()
        self._seed = seed
        self._agent: Harness | None = None

    @property
    def ended(self) -> bool:
        return self.resting and not self.has_work

    @property
    def has_work(self) -> bool:
        return not (self.recorder.left.empty or self.loss or self.id in self._context.desired.stops)

    @property
    def willing(self) -> bool:
        return self.has_work and not self._paused

    @property
    def _paused(self) -> bool:
        return self._context.desired.is_paused(self.id) or self._context.holds.trouble is not None

    def nudge(self) -> None:
        """Its orders or its budget have changed."""
        self.resting = False
        self.complied.clear()
        self._wake.set()
        self._context.pool.withdraw(self.id)

    def admit(self) -> None:
        """Its team joins the scheduler as one, so that nobody has a head start."""
        if self.willing:
            self._take_part()
        self.nudge()

    async def live(self) -> None:
        """Until the run halts. Even a finished agent stays, since it may be given more budget."""
        await self._submissions.catch_up()
        if self.recorder.spent.turns and self.recorder.state in ("running", "paused"):
            await self._recall()  # a call that was cut off gets its result, even the very last
        while not self._context.halting.is_set():
            self._wake.clear()
            try:
                stepped = await self._step()
            except AgentLost as loss:
                self.loss, stepped = loss, True
            if not stepped and not self._wake.is_set():
                self.resting = True
                self.complied.set()
                self._context.rested()
                await self._wake.wait()
        self._context.pool.leave(self.id)

    async def _step(self) -> bool:
        """Does the next thing that is due, if anything is."""
        recorder, desired = self.recorder, self._context.desired
        if recorder.closed:
            return False
        if desired.team_of[self.id] != recorder.team:
            await self._move(desired.moves[self.id])
        elif stop := desired.stops.get(self.id):
            await self._stop(stop)
        elif self.loss:
            return await self._give_up(self.loss)
        elif recorder.left.empty:
            return await self._finish()
        elif self._paused:
            self._context.pool.pause(self.id)
            await self.shell.signal_jobs("STOP")
            await recorder.became("paused")
            return False
        elif recorder.state != "running":
            await self.shell.signal_jobs("CONT")
            await recorder.became("running")
        elif recorder.team not in self._context.admitted:
            self._context.pool.leave(self.id)  # it may have been moved from a team that was
            return False
        else:
            self._take_part()
            self.complied.set()
            with suppress(TurnWithdrawn):
                await (await self._recall()).take_turn(recorder.left)
        return True

    async def _recall(self) -> Harness:
        """Only agents at work are held in memory, so a sweep's size does not count against it."""
        if self._agent is None:
            context, spec = self._context, self._context.spec
            forum = OwnForum(context.forums, self.id, lambda: self.recorder.team)
            room = spec.model.context // 2
            tools = Toolbox(self.shell, self._submissions, forum if spec.has_forum else None, room)
            deps = AgentDeps(
                self._ask, tools, self.recorder, context.prompts, spec.model, self._seed
            )
            agent = make_harness(spec.harness, deps)
            await agent.begin(context.memory(self.id))
            self._agent = agent
        return self._agent

    def _take_part(self) -> None:
        recorder = self.recorder
        self._context.pool.join(self.id, recorder.team, recorder.spent.turns)

    async def _ask(self, request: ChatRequest) -> Reply:
        if self._wake.is_set():
            raise TurnWithdrawn
        return await self._context.pool.reply(self.id, request)

    async def _move(self, command: Command) -> None:
        team = self._context.desired.team_of[self.id]
        others = len(self._context.desired.members(team)) - 1
        note = self._context.prompts.note("moved", team=team, others=others)
        agent = await self._recall()
        await self.recorder.moved(team, note, command.key)
        agent.hear(note)

    async def _stop(self, command: Command) -> None:
        await self._retire()
        if not self.loss:
            if self.recorder.left.empty and self.recorder.state != "finished":
                await self._submissions.submit_if_changed()  # its budget ended before the stop
            await self._submissions.judge_last()
        left = self.recorder.left
        await self.recorder.close(
            "lost" if self.loss else "finished" if left.empty else "stopped",
            self._context.give(left, command),
            command.key,
        )

    async def _finish(self) -> bool:
        if self.recorder.state == "finished":
            return False
        await self._retire()
        await self._submissions.submit_if_changed()
        await self._submissions.judge_last()
        await self.recorder.became("finished")
        return True

    async def _give_up(self, loss: AgentLost) -> bool:
        await self._retire()
        await self._submissions.judge_last()
        await self.recorder.became("lost", loss.cause)
        return False

    async def _retire(self) -> None:
        self._context.pool.leave(self.id)
        self._agent = None
        await self.shell.end()
