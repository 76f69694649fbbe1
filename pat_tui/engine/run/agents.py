"""All of a run's members: setting them up, running them, and passing on the operator's commands."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pat_tui.agent.harnesses.harness import CLI_FOLDER
from pat_tui.agent.harnesses.registry import check_model, installation
from pat_tui.agent.prompting import Prompts
from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.steering import Command, Transfer, split
from pat_tui.engine.health.health_checks import HealthChecks
from pat_tui.engine.health.retrying_judge import RetryingJudge
from pat_tui.engine.run.agent_runner import AgentRunner, RunContext
from pat_tui.engine.run.controller import RunController
from pat_tui.engine.run.model_client import ModelClient
from pat_tui.engine.run.recorder import AgentRecorder
from pat_tui.engine.run.submissions import Submissions
from pat_tui.host.folders import remove_tree
from pat_tui.host.together import together
from pat_tui.judge.allocator import ResourceAllocator
from pat_tui.judge.judge import Judge
from pat_tui.sandbox.image import Mount
from pat_tui.sandbox.podman import reclaim
from pat_tui.sandbox.sandbox import Sandbox, stage
from pat_tui.store.reader import Reader
from pat_tui.store.writer import Writer

_COMPLY_SECONDS = 2.0
_ERRORS, _ERRORS_EACH = 20, 2  # from a verifier that has never worked, before the run is ended


class RunAgents:
    def __init__(
        self, spec: RunSpec, reader: Reader, controller: RunController, pool: ModelClient
    ) -> None:
        check_model(spec, native_tools=pool.native_tools)
        self.members: dict[str, AgentRunner] = {}
        self.pool = pool
        self.prompts = Prompts(spec, native_tools=pool.native_tools)
        self._reader = reader
        self._controller = controller
        self._admitted: set[str] = set()
        self._received: dict[str, dict[str, Budget]] = defaultdict(dict)
        self._context = RunContext(
            spec,
            controller.desired,
            self._admitted,
            pool,
            controller.forums,
            self.prompts,
            controller.halting,
            controller.holds,
            reader.memory,
            self._give,
            self._rested,
        )

    @property
    def teams(self) -> Sequence[str]:
        return self._controller.desired.teams

    @property
    def held(self) -> bool:
        """Whether the operator or a fault keeps all of it from working."""
        controller = self._controller
        return (
            controller.desired.run_paused
            or controller.halting.is_set()
            or controller.holds.trouble is not None
        )

    @property
    def finished(self) -> bool:
        # A sweep's teams end in order, so the last member nearly always settles it.
        return all(member.ended for member in reversed(self.members.values()))

    def team(self, team: str) -> list[AgentRunner]:
        return [self.members[agent] for agent in self._controller.desired.members(team)]

    def admit(self, team: str) -> None:
        self._admitted.add(team)
        for member in self.team(team):
            member.admit()

    async def assemble(
        self, sandbox: Sandbox, allocator: ResourceAllocator, health: HealthChecks, writer: Writer
    ) -> None:
        run, task = self._reader.run, self._context.spec.task
        # A copy, so that editing the task during the run cannot change its scores.
        verifier = await asyncio.to_thread(
            stage, task.verifier, run.scratch / "verifier", follow_links=True
        )
        judge = Judge(sandbox, replace(task, verifier=verifier), run.scratch, allocator)
        start = await asyncio.to_thread(stage, sandbox.workspace, run.scratch / "start")
        untouched = await judge.snapshot(start, run.scratch / "untouched")
        empty, holds = stage(None, run.scratch / "empty"), self._controller.holds

        async def folder() -> PatError | None:
            return health.trouble()

        async def machine() -> PatError | None:
            return health.trouble() or await sandbox.trouble(empty)

        accounts = self._reader.accounts()
        most_errors = _ERRORS + _ERRORS_EACH * len(accounts)
        steady = RetryingJudge(judge, holds, folder, machine, untouched, most_errors)
        patience = partial(holds.outlast, "containers", machine)
        spec = self._context.spec
        if (cli := installation(spec.harness)) and cli.version != spec.harness_version:
            began = f"{spec.harness} {spec.harness_version}"
            writer.incident(f"The run began with {began}, and goes on with {cli.version}.")
        mounts = [Mount(cli.folder, CLI_FOLDER)] if cli else []
        for account in accounts:
            agent, recorder = account.agent, AgentRecorder(writer, account)
            past = self._reader.submissions(agent)
            submissions = Submissions(steady, task, run, recorder, untouched.digest, past)
            resources = allocator.for_agent(task.settings)
            shell = sandbox.shell(run.workspace(agent), resources, mounts=mounts, patience=patience)
            self.members[agent] = AgentRunner(
                self._context, recorder, shell, submissions, account.seed
            )
            await asyncio.to_thread(self._furnish, sandbox.workspace, agent)

    async def work(self, grace: float) -> None:
        """Until all have ended, or the run halts and `grace` seconds let turns come to an end."""

        async def halt() -> None:
            await self._controller.halting.wait()
            if not self.finished:
                self._nudge_all()
                deadline.reschedule(asyncio.get_running_loop().time() + grace)
            else:
                deadline.reschedule(0)

        self._controller.notify, self._controller.holds.changed = self._pass_on, self._nudge_all
        try:
            async with asyncio.timeout(None) as deadline:
                await together([halt(), *(member.live() for member in self.members.values())])
        except TimeoutError:
            if not deadline.expired():
                raise
        losses = [member.loss for member in self.members.values()]
        if losses[0] and all(losses):
            raise PatError(f"every agent was lost: {losses[0].cause}", losses[0].fix)

    def disband(self) -> None:
        for member in self.members.values():
            self.pool.leave(member.id)
            member.shell.abandon()

    async def _pass_on(self, agents: Sequence[str]) -> bool:
        """Whether all have complied. Those in a long turn do so when it ends."""
        members = [self.members[agent] for agent in agents]
        for member in members:
            member.nudge()
        with suppress(TimeoutError):
            async with asyncio.timeout(_COMPLY_SECONDS):
                for member in members:
                    await member.complied.wait()
                return True
        return False

    def _nudge_all(self) -> None:
        for member in self.members.values():
            member.nudge()

    def _give(self, budget: Budget, command: Command) -> list[Transfer]:
        takers = self._controller.desired.unstopped(command.to) if command.to else []
        received = self._received[command.key]
        transfers = split(budget, {agent: received.get(agent, budget.nothing) for agent in takers})
        for transfer in transfers:
            agent = transfer.agent
            received[agent] = transfer.budget + received.get(agent, budget.nothing)
            self.members[agent].recorder.budget += transfer.budget
            self.members[agent].loss = None  # one that was lost tries again
            self.members[agent].nudge()
        return transfers

    def _rested(self) -> None:
        if self.finished:
            self._controller.halting.set()

    def _furnish(self, source: Path | None, agent: str) -> None:
        """A workspace appears whole, and is never rolled back."""
        run = self._reader.run
        if not run.workspace(agent).exists():
            draft = run.workspace(f"{agent}.new")
            if draft.exists():
                remove_tree(draft)
            stage(source, draft).rename(run.workspace(agent))
        else:
            reclaim(run.workspace(agent))
