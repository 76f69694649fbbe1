"""Turns a run's --target, --plateau, --keep and --refill into commands, when they are due."""

from collections.abc import Iterator, Sequence
from itertools import cycle

from pat_tui.domain.experiment.growth import Change
from pat_tui.domain.experiment.rules import Round, percent, settled
from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.units import format_score
from pat_tui.engine.run.agent_runner import RunContext


class RuleDecisions:
    """A team is judged only at rest, with every verdict in, so timing cannot change its fate."""

    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._rules, self._desired = run.spec.rules, run.desired
        self._apply, self._best = run.allocation.apply, run.allocation.submissions.best

    async def apply(self) -> None:
        """Stores all that is due in one transaction, so a crash cannot leave half a decision."""
        if changes := self._decide():
            stored = self._run.writer.changes(*changes)
            for command in (change.command for change in changes):
                if command.action in ("stop", "finish"):
                    for runner in self._run.members(command.target):
                        runner.wake()
            await stored

    def _decide(self) -> list[Change]:
        changes = [*self._target(), *self._plateaus()]
        while open_round := self._rules.keep[self._desired.rounds_ended :]:
            changes += (decided := list(self._round(open_round[0])))
            if not any(change.command.action == "end-round" for change in decided):
                break
        return changes

    def _target(self) -> Iterator[Change]:
        target, direction = self._rules.target, self._run.spec.direction
        if target is None or self._desired.target_reached:
            return
        for team, score in self._best.items():
            if not direction.beats(target, score) and team not in self._desired.excluded:
                reason = f"{team} scored {format_score(score)}, which reaches the target"
                yield self._apply(Command(action="finish", rule="--target", reason=reason))
                return

    def _plateaus(self) -> Iterator[Change]:
        run = self._run
        for team in self._desired.teams if (plateau := self._rules.plateau) else ():
            has_work = any(runner.has_work for runner in run.members(team))
            if plateau and has_work and self._is_at_rest(team) and run.allocation.is_flat(team):
                reason = f"it has spent {percent(plateau)} of its budget with no gain"
                yield self._apply(
                    Command(action="stop", target=team, rule="--plateau", reason=reason)
                )

    def _round(self, round_: Round) -> Iterator[Change]:
        desired = self._desired
        undecided = [t for t in desired.teams if desired.rounds_passed(t) == desired.rounds_ended]
        undecided = [team for team in undecided if desired.unstopped(team)]
        ranked = sorted(filter(self._has_arrived, undecided), key=self._rank)
        to_come = len(undecided) - len(ranked)
        if to_come and self._rules.refill:  # a team must stay as it is until it has been forked
            return
        kept, dropped = settled(ranked, to_come, round_.teams - desired.places_taken)
        for team in kept:
            reason = self._reason(team, round_, "was")
            yield self._apply(Command(action="keep", target=team, rule="--keep", reason=reason))
        if not to_come:
            yield self._apply(Command(action="end-round", rule="--keep", reason=str(round_)))
        yield from self._stop(sorted(dropped, key=lambda team: int(team[1:])), kept, round_)

    def _stop(self, dropped: Sequence[str], kept: Sequence[str], round_: Round) -> Iterator[Change]:
        parents, heir = cycle(kept), None
        for team in dropped:
            if self._rules.refill:
                reason = f"it takes the place and the budget of {team}"
                fork = Command(action="fork", target=next(parents), rule="--refill", reason=reason)
                yield (change := self._apply(fork))
                heir = change.command.to
            reason = self._reason(team, round_, "was not")
            stop = Command(action="stop", target=team, to=heir, rule="--keep", reason=reason)
            yield self._apply(stop)

    def _reason(self, team: str, round_: Round, was: str) -> str:
        score = self._best.get(team)
        had = "no valid score" if score is None else format_score(score)
        place = "the best" if round_.teams == 1 else f"among the best {round_.teams}"
        return f"with {had} at {percent(round_.share)}, it {was} {place}"

    def _rank(self, team: str) -> tuple[bool, float]:
        """A team that is excluded, or has lost all its agents, comes last."""
        lost = all(runner.loss for runner in self._run.members(team))
        last = lost or team in self._desired.excluded
        return last, self._run.spec.direction.rank(self._best.get(team))

    def _is_at_rest(self, team: str) -> bool:
        return all(map(self._run.is_at_rest, self._desired.members(team)))

    def _has_arrived(self, team: str) -> bool:
        working = (runner.agent for runner in self._run.members(team) if runner.has_work)
        return self._is_at_rest(team) and all(map(self._run.allocation.is_at_round, working))
