"""A sweep's size and standing, in words."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from pat_tui.cli.output.summary import more_dollars, show_usage, warnings
from pat_tui.cli.output.terminal import show, show_table
from pat_tui.domain.experiment.grid import CellOptions
from pat_tui.domain.experiment.status import ExperimentStatus
from pat_tui.domain.experiment.teams import Shard
from pat_tui.domain.units import format_duration, format_score, plural
from pat_tui.store.experiment import ExperimentFolder

_CELLS_SHOWN = 40


def show_size(cells: Sequence[CellOptions], shard: Shard, stored: ExperimentFolder | None) -> None:
    from pat_tui.engine.planning.estimate import pace_of

    had = stored.status().cells if stored else ()
    done = {Path(cell.run).name: cell.teams_finished for cell in had}
    paces = {model: pace_of(model) for model in {cell.options.model for cell in cells}}
    rows, teams, agents, tokens, seconds, one_agent = [], 0, 0, 0.0, 0.0, 0.0
    for cell in cells:
        count, size, pace = cell.teams(shard), cell.team_size, paces[cell.options.model]
        left = max(0, count - done.get(cell.name, 0)) * size * pace.tokens(cell.options.budget)
        teams, agents = teams + count, agents + count * size
        tokens, seconds = tokens + left, seconds + left / pace.per_second
        if left:  # however few they are, no agent goes faster
            one_agent = max(one_agent, pace.tokens(cell.options.budget) / pace.per_working_second)
        rows.append((cell.name, str(count), str(count * size), str(cell.options.budget)))
    show_table([("Cell", "Teams", "Agents", "Each agent's budget"), *rows[:_CELLS_SHOWN]])
    if rows[_CELLS_SHOWN:]:
        show(f"... and {len(rows) - _CELLS_SHOWN} more")
    part = f" in shard {shard}" if shard.count > 1 else ""
    kept = sum(min(done.get(cell.name, 0), cell.teams(shard)) for cell in cells)
    finished = f"; {plural(kept, 'team')} already finished" if stored else ""
    counts = (plural(len(cells), "cell"), plural(teams, "team"), plural(agents, "agent"))
    show(f"Size: {', '.join(counts)}{part}{finished}")
    duration = format_duration(max(seconds, one_agent))
    show(f"Estimate: {round(tokens):,} tokens to generate, in about {duration}")
    for model, pace in paces.items():
        rate = f"{pace.per_second:,.0f} tokens a second and {pace.per_turn:,.0f} a turn"
        guess = "the first from `pat tune`, the second a guess" if pace.tuned else "a guess"
        basis = f"as in {pace.source}" if pace.source else f"{guess} until the model has had a run"
        show(f"  {f'{model}: ' if model else ''}{rate}, {basis}")
    named = {cell.name for cell in cells}
    if others := [c for c in had if c.has_work and Path(c.run).name not in named]:
        show(f"Not counted: {plural(len(others), 'unfinished cell')} that will also be continued")
    if len(stages := dict.fromkeys(cell.stage for cell in cells)) > 1:
        show(f"These need servers of their own, so they run in turn: {'; '.join(stages)}")


def show_sweep_standing(status: ExperimentStatus) -> None:
    part = f"Shard {status.shard} of a sweep" if status.shard else "Sweep"
    show(f"{part}: {status.state} after {format_duration(status.seconds)}, {status.progress}")
    rows = [
        (
            Path(cell.run).name,
            f"{cell.teams_finished}/{len(cell.teams)}",
            f"{cell.budget_used:.0%}",
            cell.state,
            format_score(cell.best.score if cell.best else None),
        )
        for cell in status.cells
    ]
    show_table([("Cell", "Finished", "Budget", "State", "Best"), *rows])
    show_usage(status.usage, status.spending)
    for cell in status.cells:
        failure = [f"it failed because {cell.error}"] if cell.error and not cell.live else []
        for warning in (*failure, *warnings(cell)):
            show(f"WARNING: {Path(cell.run).name}: {warning}")
    sweep = shlex.quote(status.sweep)
    if status.live:
        show(f"The sweep goes on. Open it with: pat watch {sweep}")
    elif status.state != "finished":
        show(f"Continue with: pat resume {sweep}{more_dollars(status.spending)}")
    if any(cell.teams_finished for cell in status.cells):
        show(f"Compare the cells with: pat report {sweep}{' OTHER_SHARDS' if status.shard else ''}")
