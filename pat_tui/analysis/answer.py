"""The report's first sentence: what the data show, or that they cannot tell yet."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pat_tui.analysis.comparisons import FEWEST_TEAMS, Comparison
from pat_tui.analysis.curves import signed
from pat_tui.analysis.groups import Group
from pat_tui.analysis.matches import Series
from pat_tui.analysis.wording import amount, listed, short, span
from pat_tui.domain.units import plural

Leader = Literal["teams", "solo", "size", "baseline", "challenger", "mixed", "unclear"]

CANNOT_TELL = "the data cannot tell yet"

_ENOUGH_TO_START = 10
_LEAST_GROWTH, _MOST_GROWTH, _TO_HALVE = 1.5, 20.0, 4.0


@dataclass(frozen=True)
class MoreTeams:
    group: int
    team_size: int
    teams: int


@dataclass(frozen=True)
class Finding:
    """Of one task and setting. `more_teams` is a rough extrapolation, for when nobody leads."""

    task: str | None
    setting: str
    leader: Leader
    sentence: str
    more_teams: tuple[MoreTeams, ...] = ()


@dataclass(frozen=True)
class Answer:
    sentence: str
    decided: bool
    findings: tuple[Finding, ...]


def answer(
    groups: Sequence[Group], all_series: Sequence[Series], comparisons: Sequence[Comparison]
) -> Answer:
    """If there is a baseline, that is the question."""
    of_sizes = [_size_finding(groups, series, comparisons) for series in all_series]
    of_baseline = _baseline_findings(groups, comparisons)
    leading = of_baseline or of_sizes
    sentence = leading[0].sentence if len(leading) == 1 else _overall(leading)
    decided = any(finding.leader != "unclear" for finding in leading)
    return Answer(sentence, decided, (*of_baseline, *of_sizes))


def _size_finding(
    groups: Sequence[Group], series: Series, comparisons: Sequence[Comparison]
) -> Finding:
    ids = {group.id for group in series.groups}
    own = [
        c
        for c in comparisons
        if c.unit == "agents" and c.kind != "baseline" and {c.group, c.rival} <= ids
    ]
    if not own:
        return _nothing_to_compare(series)
    against_solo = [c for c in own if c.kind == "solo"]
    decisive = any(c.winner is not None for c in against_solo)
    if not decisive and any(c.winner is not None for c in own):
        rest = f" Against solo agents {CANNOT_TELL}." if against_solo else ""
        return Finding(series.task, series.setting, "size", _lead(groups, own) + rest)
    question = "whether teams beat solo agents" if against_solo else "which team size is best"
    return _finding(groups, series.setting, against_solo or own, question, ("teams", "solo"))


def _baseline_findings(groups: Sequence[Group], comparisons: Sequence[Comparison]) -> list[Finding]:
    """At equal dollars, by either pricing; with no prices, at equal agents."""
    by_setting: dict[tuple[str | None, str], list[Comparison]] = defaultdict(list)
    for c in comparisons:
        if c.kind == "baseline":
            by_setting[c.task, groups[c.group].setting].append(c)
    findings = []
    for (_, setting), own in by_setting.items():
        priced = [c for c in own if c.unit.endswith("dollars")]
        chosen = priced or [c for c in own if c.unit == "agents"] or own
        unit = "dollars" if priced else chosen[0].unit.replace("gpu_", "GPU-")
        rival = short(groups[own[0].rival].label or "")
        question = f"whether {setting or 'the unlabelled group'} beats {rival} at equal {unit}"
        findings.append(_finding(groups, setting, chosen, question, ("challenger", "baseline")))
    return findings


def _finding(
    groups: Sequence[Group],
    setting: str,
    comparisons: Sequence[Comparison],
    question: str,
    sides: tuple[Leader, Leader],
) -> Finding:
    task = comparisons[0].task
    verdicts = {c.verdict for c in comparisons} - {"unclear"}
    if verdicts:
        leader = "mixed" if len(verdicts) > 1 else sides[verdicts == {"worse"}]
        return Finding(task, setting, leader, _lead(groups, comparisons))
    more, advice = _advice(groups, comparisons)
    return Finding(task, setting, "unclear", _on(task, f"{CANNOT_TELL} {question}. {advice}"), more)


def _lead(groups: Sequence[Group], comparisons: Sequence[Comparison]) -> str:
    """The widest gap at the largest budget that has a verdict, and any verdict the other way."""
    decided = [c for c in comparisons if c.winner is not None]
    decided.sort(key=lambda c: (c.budget, abs(c.difference)), reverse=True)
    top = decided[0]
    gap = (top.low, top.high) if top.low is not None and top.high is not None else None
    margin = span(signed(math.copysign(1, top.difference), top.difference, gap))
    sentence = f"{_beat(groups, top)}, by {margin.replace('(', '(90% interval ')}"
    if contrary := next((c for c in decided if c.verdict != top.verdict), None):
        sentence += f", but {_beat(groups, contrary)}"
    largest = max(c.budget for c in comparisons if c.unit == top.unit)
    if largest > top.budget:
        sentence += f"; at {amount(largest, top.unit)} the gap is within the noise"
    return _on(top.task, f"{sentence}.")


def _beat(groups: Sequence[Group], c: Comparison) -> str:
    winner, loser = (c.group, c.rival) if c.verdict == "better" else (c.rival, c.group)
    return f"{groups[winner].name} beat {groups[loser].name} at {amount(c.budget, c.unit)}"


def _advice(
    groups: Sequence[Group], comparisons: Sequence[Comparison]
) -> tuple[tuple[MoreTeams, ...], str]:
    measured = [c for c in comparisons if c.low is not None]
    nearest = min(measured or comparisons, key=_growth)
    pair = (groups[nearest.group], groups[nearest.rival])
    if not measured and min(group.samples for group in pair) < FEWEST_TEAMS:
        more = _topped_up(pair)
        return more, f"{_count(more)} would make a start."
    growth = _growth(nearest)
    if not measured:
        growth, outcome = 2.0, "might show a difference, as all scores so far are equal"
    elif growth > _MOST_GROWTH:
        growth, outcome = _TO_HALVE, "would halve the uncertainty, though the gap looks small"
    else:
        at = amount(nearest.budget, nearest.unit)
        outcome = f"might settle it at {at}, if the gap seen so far is real"
    more = tuple(MoreTeams(g.id, g.team_size, math.ceil(g.samples * (growth - 1))) for g in pair)
    return more, f"Roughly {_count(more)} {outcome}."


def _growth(c: Comparison) -> float:
    """How many times the teams would shrink the interval clear of zero, by the square-root law."""
    bound = c.low if c.difference > 0 else c.high
    if bound is None or not c.difference:
        return math.inf
    return max(_LEAST_GROWTH, min(abs((c.difference - bound) / c.difference), 1e6) ** 2)


def _topped_up(groups: Sequence[Group]) -> tuple[MoreTeams, ...]:
    short_of = (group for group in groups if group.samples < _ENOUGH_TO_START)
    return tuple(MoreTeams(g.id, g.team_size, _ENOUGH_TO_START - g.samples) for g in short_of)


def _count(more: Sequence[MoreTeams]) -> str:
    def phrase(entry: MoreTeams) -> str:
        solo = entry.team_size == 1
        teams = plural(entry.teams, "more solo agent" if solo else "more team")
        return teams if solo else f"{teams} of {entry.team_size}"

    return listed([phrase(entry) for entry in more])


def _nothing_to_compare(series: Series) -> Finding:
    opening = f"{CANNOT_TELL} which team size is best"
    if len(series.groups) == 1:
        (group,) = series.groups
        other = "teams" if group.team_size == 1 else "solo agents"
        text = f"{opening}: there are only {group.name}. Add {other} with the same settings."
        return Finding(series.task, series.setting, "unclear", _on(series.task, text))
    # Enough for an interval on each side, and for as many agents as fill a team of every size.
    agents = math.lcm(*(group.team_size for group in series.groups))
    wanted = ((g, max(FEWEST_TEAMS, agents // g.team_size)) for g in series.groups)
    more = tuple(MoreTeams(g.id, g.team_size, n - g.samples) for g, n in wanted if n > g.samples)
    text = f"{opening}: too few teams count so far. It takes at least {_count(more)}."
    return Finding(series.task, series.setting, "unclear", _on(series.task, text), more)


def _overall(findings: Sequence[Finding]) -> str:
    tasks, counts = len({f.task for f in findings}), Counter(f.leader for f in findings)
    scope = plural(tasks, "task") if tasks == len(findings) else plural(len(findings), "setting")
    if tasks not in (1, len(findings)):
        scope = f"{len(findings)} pairs of task and setting"
    if counts["unclear"] == len(findings):
        needs = [n for f in findings if (n := sum(more.teams for more in f.more_teams))]
        advice = (
            f" Roughly {plural(min(needs), 'more team')} would help the nearest." if needs else ""
        )
        return f"The data cannot tell yet, on any of {scope}.{advice}"
    clauses: dict[Leader, str] = {
        "teams": "teams beat solo agents",
        "solo": "solo agents beat teams",
        "size": "one team size beats another",
        "challenger": "the baseline is beaten",
        "baseline": "the baseline wins",
        "mixed": "the winner depends on the size or budget",
        "unclear": CANNOT_TELL,
    }
    parts = [
        f"{clause} on {counts[leader]}" for leader, clause in clauses.items() if counts[leader]
    ]
    return f"Of {scope}, {listed(parts)}."


def _on(task: str | None, text: str) -> str:
    return f"On {short(task)}, {text}" if task else text[0].upper() + text[1:]
