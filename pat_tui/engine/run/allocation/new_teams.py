"""Getting ready the teams that `add-team`, `fork` and --refill add to a run."""

from dataclasses import dataclass
from functools import partial

from pat_tui.agent.prompting import Prompts
from pat_tui.agent.protocols import LiveAgent
from pat_tui.domain.experiment.steering import Command
from pat_tui.engine.run.live_run import LiveRun
from pat_tui.engine.run.model_client import ModelClient
from pat_tui.engine.run.workspaces import copy_workspace
from pat_tui.host.together import together
from pat_tui.sandbox.sandbox import Sandbox
from pat_tui.sandbox.shell import WaitForRuntime


@dataclass(frozen=True)
class NewTeams:
    run: LiveRun
    model: ModelClient
    prompts: Prompts
    sandbox: Sandbox
    wait_for_runtime: WaitForRuntime

    def ready(self) -> list[str]:
        """A fork waits until its parent is at rest, and any team that it replaces has paid."""
        run = self.run
        if not (new := self._without_runners()):
            return []
        stops = run.desired.stops.items()
        waiting = {stop.to for agent, stop in stops if stop.rule and not run.agents[agent].closed}
        uncopied = (agent for agent in new if agent.team in run.desired.uncopied)
        waiting |= {agent.team for agent in uncopied if not run.is_at_rest(str(agent.parent))}
        return [team for team in dict.fromkeys(agent.team for agent in new) if team not in waiting]

    async def set_up(self, team: str) -> list[LiveAgent]:
        """Returns the team's agents, which then need only their runners."""
        agents = [agent for agent in self._without_runners() if agent.team == team]
        await self.run.writer.flush()
        if fork := self.run.desired.uncopied.get(team):
            await together(map(self._copy_parent, agents))
            await self._store_copy(team, fork, {str(agent.parent): agent.id for agent in agents})
        return agents

    def _without_runners(self) -> list[LiveAgent]:
        return [agent for agent in self.run.agents.values() if agent.id not in self.run.runners]

    async def _copy_parent(self, agent: LiveAgent) -> None:
        run, parent = self.run, str(agent.parent)
        folders = run.folder.workspace(parent), run.folder.workspace(agent.id)
        resources = run.spec.task.settings.agent_resources
        copy = partial(copy_workspace, self.sandbox, *folders, resources, self.wait_for_runtime)
        while (fault := await copy()) and await self.wait_for_runtime():
            pass  # the machine was at fault, as with a full disk, and is now sound again
        if fault:
            run.writer.incident(f"{agent.id} may lack some files of {parent}: {fault}")
        await self.model.share_context(parent, agent.id)

    async def _store_copy(self, team: str, fork: Command, copies: dict[str, str]) -> None:
        """Until this is stored, a resumed run makes the copy again."""
        run, notes = self.run, {}
        for name in copies.values():
            others = {old: new for old, new in copies.items() if new != name}
            notes[name] = self.prompts.note("forked", name=name, names=others)
        await run.writer.fork_copied(run.allocation.catch_up(fork), notes)
        run.allocation.submissions.load(run.reader.team_submissions(team))
        run.forums.load(team)
        del run.desired.uncopied[team]
