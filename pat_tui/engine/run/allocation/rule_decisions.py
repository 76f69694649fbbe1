"""Turns a run's --target, --plateau, --keep and --refill into commands, when they are due."""

from collections.abc import Iterator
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
            if not direction.beats(target, score) and not self._desired.is_excluded(team):
                reason = f"{team} scored {format_score(score)}, which reaches the target"
                yield self._apply(Command(action="finish", rule="--target", reason=reason))
                return

    def _plateaus(self) -> Iterator[Change]:
        if not (plateau := self._rules.plateau):
            return
        working = [t for t in self._desired.teams if any(r.has_work for r in self._run.members(t))]
        flat = list(filter(self._run.allocation.is_flat, working))
        reason = f"it has spent {percent(plateau)} of its budget with no gain"
        for team in filter(self._is_at_rest, flat):
            best = min((t for t in working if t not in flat), key=self._rank, default=None)
            yield from self._stop(team, "--plateau", reason, best)

    def _round(self, round_: Round) -> Iterator[Change]:
        desired = self._desired
        undecided = [t for t in desired.teams if desired.rounds_passed(t) == desired.rounds_ended]
        undecided = [team for team in undecided if desired.unstopped(team)]
        ranked = sorted(filter(self._has_arrived, undecided), key=self._rank)
        to_come = len(undecided) - len(ranked)
        if to_come and self._rules.refill:  # a team must stay as it is until it has been forked
            return
        lost = list(filter(self._is_lost, ranked))
        if lost and not any(runner.has_work for runner in self._run.runners.values()):
            return  # the run ends, and they try again when it is resumed
        kept, dropped = settled(ranked, to_come, round_.teams - desired.places_taken)
        for team in kept:
            reason = self._reason(team, round_, "was")
            yield self._apply(Command(action="keep", target=team, rule="--keep", reason=reason))
        if to_come:
            dropped = [team for team in dropped if team not in lost]
        else:
            yield self._apply(Command(action="end-round", rule="--keep", reason=str(round_)))
        parents = cycle(kept)
        for team in sorted(dropped, key=lambda team: int(team[1:])):
            reason = self._reason(team, round_, "was not")
            yield from self._stop(team, "--keep", reason, next(parents, None))

    def _stop(self, team: str, rule: str, reason: str, parent: str | None) -> Iterator[Change]:
        """With --refill, a fork of `parent` takes the team's place."""
        heir = None
        if self._rules.refill and parent:
            why = f"it takes the place and the budget of {team}"
            fork = Command(action="fork", target=parent, rule="--refill", reason=why)
            yield (change := self._apply(fork))
            heir = change.command.to
        yield self._apply(Command(action="stop", target=team, to=heir, rule=rule, reason=reason))

    def _reason(self, team: str, round_: Round, was: str) -> str:
        score, at = self._best.get(team), percent(round_.share)
        had = "no valid score" if score is None else format_score(score)
        had = "all its agents lost" if self._is_lost(team) else had
        place = "the best" if round_.teams == 1 else f"among the best {round_.teams}"
        return f"with {had} at {at}, it {was} {place} of the teams still going"

    def _rank(self, team: str) -> tuple[bool, float]:
        last = self._is_lost(team) or self._desired.is_excluded(team)
        return last, self._run.spec.direction.rank(self._best.get(team))

    def _is_lost(self, team: str) -> bool:
        return all(runner.loss for runner in self._run.members(team))

    def _is_at_rest(self, team: str) -> bool:
        return all(map(self._run.is_at_rest, self._desired.members(team)))

    def _has_arrived(self, team: str) -> bool:
        working = (runner.agent for runner in self._run.members(team) if runner.has_work)
        return self._is_at_rest(team) and all(map(self._run.allocation.is_at_round, working))
