"""A recommendation for the terminal."""

import shlex
import textwrap
from collections.abc import Iterator

from pat_tui.analysis.planning.recommendation import PlanForecast, Recommendation
from pat_tui.analysis.planning.sample_sizes import ComparisonPlan, SizePair, SweepSize
from pat_tui.analysis.render.wording import number, short, size_name, span
from pat_tui.domain import limits
from pat_tui.domain.units import format_duration, plural


def recommendation_text(found: Recommendation, width: int = 80) -> str:
    """A command stays on one line, so that it can be copied."""
    task = shlex.quote(short(found.task)) if found.task else "TASK"
    lines = [*_plan("Recommended", found.recommended, found, task)]
    if found.fixed and found.fixed != found.recommended:
        lines += ["", *_plan("Best plain plan", found.fixed, found, task)]
    elif found.fixed:
        lines += ["", "This is also the best plain plan."]
    else:
        lines += ["", "No plain plan can be replayed on these curves."]
    if found.comparison:
        lines += ["", *_comparison(found.comparison, found, task)]
    lines += ["", "Notes", "- Add the pilot's other options, such as its --model."]
    if pace := found.pace:
        lines.append(
            f"- Times assume {number(pace.machine, 3)} {found.unit} a second for the machine and "
            f"{number(pace.agent, 3)} for one agent ({pace.source})."
        )
    lines += [f"- {note}" for note in found.notes]
    lines.append("- Ranges in brackets are 90% intervals for the mean. One run may fall outside.")
    return "\n".join(_wrapped(line, width) for line in lines)


def _plan(title: str, plan: PlanForecast, found: Recommendation, task: str) -> Iterator[str]:
    size = plan.team_size
    lineup = f"{plural(plan.teams, 'team')} of {size}"
    rounds = ", then ".join(f"{cut.teams:,} at {number(cut.at)}" for cut in plan.keep)
    yield (
        f"{title}: {plural(plan.teams, 'solo agent') if size == 1 else lineup}, "
        f"{number(plan.per_agent)} {found.unit} an agent" + (f"; keep {rounds}" if rounds else "")
    )
    yield f"  pat run {task} {plan.options}"
    yield (
        f"  Expected best {span(plan.estimate)}, for {number(plan.spent)} of "
        f"{number(found.budget)} {found.unit}{_taking(plan.hours)}."
    )


def _comparison(plan: ComparisonPlan, found: Recommendation, task: str) -> Iterator[str]:
    yield f"To compare team sizes, at {number(plan.per_agent)} {found.unit} an agent"
    for pair in plan.pairs:
        title = f"- {size_name(pair.team_size).capitalize()} against "
        title += f"{size_name(pair.rival_team_size)}:"
        if needed := pair.needed:
            yield (
                f"{title} {_counts(needed)} give a verdict {needed.chance:.0%} of the time, for "
                f"{number(needed.spent)} {found.unit}{_taking(needed.hours)}."
            )
            yield f"  pat sweep {task} {needed.options}"
        else:
            yield (
                f"{title} even {limits.AGENTS:,} agents for each size give a verdict less than "
                f"{plan.power:.0%} of the time."
            )
        if bought := pair.at_budget:
            chance = f"a verdict {bought.chance:.0%} of the time"
            yield f"  Your budget buys {_counts(bought)}: {chance}."
        else:
            yield "  Your budget does not buy such a sweep, so it gives no verdict."
        yield f"  {_doubt(pair)}"


def _counts(sweep: SweepSize) -> str:
    return f"{plural(sweep.teams, 'team')} against {sweep.rival_teams:,}"


def _doubt(pair: SizePair) -> str:
    if pair.gap is None:
        return "This takes the pilot's gap as real, and the pilot is too small to measure it."
    gap = f"This takes the pilot's gap of {span(pair.gap, signed=True)} as real."
    if pair.gap_is_clear:
        return f"{gap} Half that gap takes about four times the teams."
    return f"{gap} It may be zero, and then no number of teams is enough."


def _taking(hours: float | None) -> str:
    return "" if hours is None else f", in about {format_duration(hours * 3600)}"


def _wrapped(line: str, width: int) -> str:
    if line.startswith("  pat "):
        return line
    return textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False)
