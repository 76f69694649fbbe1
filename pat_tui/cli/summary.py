"""A run's plan and standing, in words."""

import shlex

from pat_tui.cli.terminal import show, show_table
from pat_tui.domain.spec import LocalServing, RunSpec
from pat_tui.domain.status import RunStatus
from pat_tui.domain.units import format_duration, format_score, format_size, plural


def show_plan(spec: RunSpec) -> None:
    from pat_tui.sandbox.podman import ends_at_logout

    serving, model = spec.serving, spec.model
    rows = [
        ("Task", f"{spec.task.settings.name}, by {spec.lineup}"),
        ("Budget", f"{spec.budget} for each agent"),
        ("Model", f"{model.name}, with a context of {model.context:,} tokens"),
    ]
    if isinstance(serving, LocalServing):
        rows += [
            (f"Replica {number}", f"{plural(replica.slots, 'slot')} on {replica.devices}")
            for number, replica in enumerate(serving.replicas, start=1)
        ]
        memory = format_size(serving.cache_ram * len(serving.replicas))
        rows.append(
            ("Parking", f"up to {memory} of memory, {format_size(serving.cache_disk)} of disk")
        )
    else:
        rows.append(("Server", f"{serving.url}, {plural(serving.slots, 'request')} at once"))
    show_table(rows)
    if ends_at_logout():
        show("WARNING: logging out would end this run. `loginctl enable-linger` prevents that.")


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
    usage = status.usage
    reuse = usage.cached_tokens / max(1, usage.prompt_tokens)
    show(
        f"Tokens: {usage.generated_tokens:,} generated; "
        f"{usage.prompt_tokens:,} of prompt, {reuse:.0%} cached"
    )
    for warning in _warnings(status):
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
        show(f"Continue with: pat resume {run}")


def _warnings(status: RunStatus) -> list[str]:
    warnings = []
    if status.verifier_errors:
        times = plural(status.verifier_errors, "time")
        warnings.append(f"the verifier failed {times}. `pat verify` on a submission shows why.")
    if status.lost and status.state != "failed":
        names = ", ".join(agent.id for agent in status.lost)
        warnings.append(f"lost through no fault of their own: {names}. `pat resume` retries them.")
    return warnings
