"""A run's plan and standing, in words."""

import shlex
from collections.abc import Iterator, Sequence

from pat_tui.cli.output.terminal import show, show_table
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.experiment.options import KvType
from pat_tui.domain.experiment.plan import Plan
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.status import RunStatus
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.inference.money import Spending, format_dollars
from pat_tui.domain.inference.serving import LocalServing, ReplicaPlan, Speculation, SplitMode
from pat_tui.domain.units import format_duration, format_score, format_size, plural
from pat_tui.domain.verdict import UNPROTECTED


def show_plan(plan: Plan, cap: float | None, *, resuming: bool) -> None:
    from pat_tui.sandbox.podman import ends_at_logout

    if not plan.is_sweep:
        spec = plan.cells[0].spec
        task = ("Task", f"{spec.task.settings.name}, by {spec.lineup}")
        own = [("Prompts", f"your own {', '.join(spec.prompts)}")] if spec.prompts else []
        budget = ("Budget", f"{spec.budget} for each agent")
        show_table([task, budget, *own, *_serving([spec]), *([] if resuming else _time(spec))])
    else:
        for stage in dict.fromkeys(cell.stage for cell in plan.own_cells):
            show_table(_serving([cell.spec for cell in plan.own_cells if cell.stage == stage]))
    if cap:
        show(f"It stops before it has spent more than {format_dollars(cap)}.")
    if ends_at_logout():
        show("WARNING: logging out would end this run. `loginctl enable-linger` prevents that.")


def _serving(specs: Sequence[RunSpec]) -> list[tuple[str, str]]:
    lead = max(specs, key=lambda spec: spec.model.context)
    serving = lead.serving
    models = dict.fromkeys((spec.model_in_harness, spec.model.context) for spec in specs)
    rows = [("Model", f"{name}, with a context of {size:,} tokens") for name, size in models]
    reasoning = dict.fromkeys(spec.model.reasoning_words for spec in specs)
    rows += [("Reasoning", words) for words in reasoning if words]
    priced = dict.fromkeys(spec.model.prices for spec in specs if spec.model.prices)
    rows += [("Prices", f"{rates} a million input / cached / output tokens") for rates in priced]
    if isinstance(serving, LocalServing):
        rows += [
            (f"Replica {number}", replica_words(replica, lead.model.context))
            for number, replica in enumerate(serving.replicas, start=1)
        ]
        rows.append(
            ("Serving", cache_words(serving.kv_type, serving.split_mode, serving.speculation))
        )
        memory = format_size(serving.cache_ram * len(serving.replicas))
        rows.append(
            ("Parking", f"up to {memory} of memory, {format_size(serving.cache_disk)} of disk")
        )
    else:
        make = "" if serving.make == "other" else f" ({serving.make})"
        tokens = f" and {serving.kv_tokens:,} tokens" if serving.kv_tokens else ""
        load = f"up to {plural(serving.slots, 'request')}{tokens} at once"
        rows += [("Server", f"{url}{make}, {load}") for url in serving.urls]
    return rows


def replica_words(replica: ReplicaPlan, context: int) -> str:
    half = replica.half_full_slots(context)
    fewer = f" ({half} with contexts half full)" if half < replica.slots else ""
    pool = f"{replica.pool(context):,} tokens"
    return f"{plural(replica.slots, 'slot')} on {replica.devices}{fewer}, with a pool of {pool}"


def cache_words(kv_type: KvType, split_mode: SplitMode, speculation: Speculation) -> str:
    words = [f"{kv_type} cache"]
    words += [f"{split_mode} split"] if split_mode != "layer" else []
    words += [f"{speculation} speculation"] if speculation != "none" else []
    return ", ".join(words)


def _time(spec: RunSpec) -> list[tuple[str, str]]:
    from pat_tui.engine.planning.estimate import GUESS, pace_of

    serving = spec.serving
    if not isinstance(serving, LocalServing):
        return []
    if not (speed := serving.tokens_per_second):
        untuned = ("Time", "unknown; `pat tune` measures the speed, and may raise it")
        return [untuned] if serving.replicas[0].gpus else []
    by_tokens = spec.budget == Budget(spec.budget.tokens)
    each = (GUESS if by_tokens else pace_of(spec.model.name)).tokens(spec.budget)
    duration = format_duration(len(spec.members) * each / speed)
    basis = f"at the {speed:,.0f} tokens a second that `pat tune` found"
    return [("Time", f"about {duration} {basis}; prompts and commands add to that")]


def show_standing(status: RunStatus, spec: RunSpec, most: int | None = None) -> None:
    show(f"{status.task}, by {spec.lineup}: {status.state} after {format_duration(status.seconds)}")
    teams = status.leaderboard
    show_table(
        [("Rank", "Team", "Score", "Budget", "State", "Submissions", "Posts", "Reads")]
        + [
            (
                "-" if team.score is None else str(team.rank),
                team.id,
                format_score(team.score),
                f"{team.budget_used:.0%}",
                team.state + (", excluded" if team.excluded else ""),
                *map(str, (team.submissions, team.posts, team.reads)),
            )
            for team in teams[:most]
        ]
    )
    if most and len(teams) > most:
        show(f"... and {len(teams) - most} more; `pat status` lists them all.")
    show_usage(status.usage, status.spending)
    for warning in warnings(status):
        show(f"WARNING: {warning}")
    if best := status.best:
        title = "Winner" if status.state == "finished" else "Best so far"
        show(f"{title}: team {best.team} (agent {best.agent}), score {format_score(best.score)}")
        show(f"Files: {best.files}")
    else:
        show("No valid submission" + (", so no winner." if status.state == "finished" else " yet."))
    run = shlex.quote(status.run)
    if status.live:
        show(f"The run goes on. Open it with: pat watch {run}")
    elif status.state != "finished":
        show(f"Continue with: pat resume {run}{more_dollars(status.spending)}")


def show_usage(usage: Usage, spending: Spending | None) -> None:
    show(
        f"Tokens: {usage.generated_tokens:,} generated; "
        f"{usage.prompt_tokens:,} of prompt, {usage.cached_share:.0%} cached"
    )
    if spending:
        most = format_dollars(spending.unconfirmed)
        more = f", and at most {most} for requests in flight or broken off"
        show(f"Spent: {spending}{more if spending.unconfirmed else ''}")


def more_dollars(spending: Spending | None) -> str:
    return " --dollars MORE" if spending and spending.capped else ""


def doubts_of_best(status: RunStatus) -> Iterator[str]:
    leader = status.leaderboard[0]
    if status.best and leader.excluded:
        yield f"the best score is that of {leader.id}, which is excluded: {leader.excluded}"
    if status.best and status.unprotected:
        yield f"the {UNPROTECTED}"


def warnings(status: RunStatus) -> Iterator[str]:
    if status.live and status.error:
        yield f"paused, because {status.error}"
    yield from doubts_of_best(status)
    if status.verifier_errors:
        times = plural(status.verifier_errors, "time")
        yield f"the verifier failed {times}. `pat verify` on a submission shows why."
    if status.lost and status.state != "failed":
        names = ", ".join(agent.id for agent in status.lost)
        yield f"lost through no fault of their own: {names}. `pat resume` retries them."
