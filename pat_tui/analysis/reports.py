"""Putting a report together."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pat_tui.analysis.compare.across_tasks import AcrossTasks, across_tasks
from pat_tui.analysis.compare.comparisons import BestSize, Comparison, best_sizes, compare
from pat_tui.analysis.compare.matches import Series, baseline_matches, form_series, size_matches
from pat_tui.analysis.data.cohorts import ShardFault, gather
from pat_tui.analysis.data.inputs import Inputs, load
from pat_tui.analysis.data.outcomes import Cohort
from pat_tui.analysis.data.prices import PriceInUse, Prices, read_prices
from pat_tui.analysis.data.spreadsheet import Sheet, cohorts_of, parse_sheet
from pat_tui.analysis.findings.answer import Answer, answer
from pat_tui.analysis.findings.warnings import cautions, title
from pat_tui.analysis.render.wording import listed, short
from pat_tui.analysis.stats.groups import Group, form_groups, metric_names, with_curve, with_details
from pat_tui.analysis.stats.intervals import CONFIDENCE
from pat_tui.domain.errors import BadInput, suggest
from pat_tui.domain.inference.model import TokenPrices
from pat_tui.domain.text import one_line
from pat_tui.domain.verdict import Direction


@dataclass(frozen=True)
class LeftOut:
    """Teams of one group that do not count. `source` is their cell, run or file."""

    group: int
    source: str
    reason: str
    teams: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    """`pat report --json` prints these values field for field. A group's id is its index."""

    confidence: float
    answer: Answer
    metric: str | None
    at_tokens: int | None
    baseline: str | None
    groups: tuple[Group, ...]
    comparisons: tuple[Comparison, ...]
    best_sizes: tuple[BestSize, ...]
    across_tasks: tuple[AcrossTasks, ...]
    left_out: tuple[LeftOut, ...]
    missing_shards: tuple[ShardFault, ...]
    duplicated_shards: tuple[ShardFault, ...]
    prices: tuple[PriceInUse, ...]
    warnings: tuple[str, ...]
    series: tuple[Series, ...] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Glance:
    """A report's curves and its answer. Its groups have no GPU costs and no other details."""

    groups: tuple[Group, ...]
    series: tuple[Series, ...]
    answer: Answer


def report(
    *paths: str | os.PathLike[str],
    metric: str | None = None,
    at_tokens: int | None = None,
    baseline: str | None = None,
    prices: Prices | str | os.PathLike[str] | None = None,
    minimize: bool = False,
) -> Report:
    """What `pat report` says of these runs, sweeps and CSV files. Raises BadInput."""
    if not paths:
        raise BadInput("there is nothing to report on", "Give a run, a sweep or a CSV file.")
    if not isinstance(prices, Prices):
        prices = Prices() if prices is None else read_prices(Path(prices))
    inputs = load(map(Path, paths))
    _check_options(inputs, at_tokens, minimize)
    prices, clashes = _with_stored(prices, inputs)
    sheets, warnings = _sheets(inputs, prices, metric, minimize)
    warnings += clashes
    runs = gather(inputs.runs, inputs.planned, prices, at_tokens, across_settings=bool(baseline))
    cohorts = [*runs.cohorts, *cohorts_of(sheets)]
    if metric:
        _check_metric(metric, cohorts, sheets)
    groups = [with_details(with_curve(group)) for group in form_groups(cohorts, metric)]
    all_series = form_series(groups)
    against_baseline = baseline_matches(groups, baseline) if baseline else []
    comparisons = compare([*size_matches(all_series), *against_baseline])
    models = sorted({group.model for group in groups if group.model})
    warnings += runs.warnings + cautions(groups, metric, at_tokens)
    warnings += _baseline_warnings(groups, comparisons, baseline) if baseline else []
    if unused := prices.unused(models):
        warnings.append(f"There are prices for {listed(unused)}, but no such model in this report.")
    gpus = [prices.for_gpus()] if any(group.cost.gpu_seconds for group in groups) else []
    return Report(
        confidence=CONFIDENCE,
        answer=answer(groups, all_series, comparisons, metric),
        metric=metric,
        at_tokens=at_tokens,
        baseline=baseline,
        groups=tuple(groups),
        comparisons=tuple(comparisons),
        best_sizes=tuple(best for one in all_series for best in best_sizes(one, comparisons)),
        across_tasks=tuple(across_tasks(groups, comparisons)),
        left_out=_left_out(groups),
        missing_shards=tuple(runs.missing_shards),
        duplicated_shards=tuple(runs.duplicated_shards),
        prices=(*gpus, *(p for p in map(prices.for_model, models) if p.per_million_tokens)),
        warnings=tuple(warnings),
        series=tuple(all_series),
    )


def glance(folder: str | os.PathLike[str]) -> Glance:
    """For a screen that follows a live sweep. Unless a cell was steered, it reads no turns."""
    inputs = load([Path(folder)], every_turn=False)
    cohorts = gather(inputs.runs, inputs.planned, Prices()).cohorts
    groups = list(map(with_curve, form_groups(cohorts)))
    all_series = form_series(groups)
    comparisons = compare([match for match in size_matches(all_series) if match.unit == "agents"])
    return Glance(tuple(groups), tuple(all_series), answer(groups, all_series, comparisons))


def _with_stored(prices: Prices, inputs: Inputs) -> tuple[Prices, list[str]]:
    """One model has one price in a report, or equal dollars would not buy equal tokens."""
    stored: dict[str, TokenPrices] = {}
    clashes = {}
    for model in (run.trajectories.spec.model for run in inputs.runs):
        if not model.prices or prices.given_for(model.name):
            continue
        if (first := stored.setdefault(model.name, model.prices)) != model.prices:
            name = one_line(model.name, 100)
            clashes[name] = f"Runs of {name} stored different prices; all count at {first}."
    return replace(prices, stored=stored), list(clashes.values())


def _check_options(inputs: Inputs, at_tokens: int | None, minimize: bool) -> None:
    if at_tokens is not None and at_tokens < 1:
        raise BadInput(f"no score can be read at {at_tokens} tokens", "Give 1 or more.")
    if at_tokens is not None and inputs.files:
        raise BadInput(
            f"{inputs.files[0][0]} holds only final scores, which --at-tokens cannot go back from",
            "Leave out the option or the file.",
        )
    if minimize and not inputs.files:
        raise BadInput(
            "--minimize is for CSV files", "Leave it out: a run takes its direction from its task."
        )


def _sheets(
    inputs: Inputs, prices: Prices, metric: str | None, minimize: bool
) -> tuple[list[Sheet], list[str]]:
    direction = Direction.MINIMIZE if minimize else Direction.MAXIMIZE
    sheets: dict[str, Sheet] = {}
    warnings = []
    for name, text in inputs.files:
        if text in sheets:
            warnings.append(f"{name} repeats a file that was already given. Its teams count once.")
        else:
            sheets[text] = parse_sheet(name, text, prices, direction, metric)
            warnings += sheets[text].warnings
    return list(sheets.values()), warnings


def _check_metric(metric: str, cohorts: Sequence[Cohort], sheets: Sequence[Sheet]) -> None:
    """A sweep with no valid score yet may still come to have it."""
    known = metric_names(cohorts)
    if metric not in known and any(s.score is not None for c in cohorts for s in c.samples):
        known += [column for sheet in sheets for column in sheet.other_columns]
        none = 'A verifier adds them to its verdict as "metrics", and a CSV file as columns.'
        raise BadInput(
            f"no team has a metric named {short(metric)}",
            suggest(metric, map(short, known[:50])) if known else none,
        )


def _baseline_warnings(
    groups: Sequence[Group], comparisons: Sequence[Comparison], baseline: str
) -> list[str]:
    compared = [c for c in comparisons if c.kind == "baseline"]
    matched = {c.group for c in compared}
    priced = {c.group for c in compared if c.unit.endswith("dollars")}
    others = [group for group in groups if group.label != baseline and group.samples]
    warnings = [] if others else ["No group but the baseline's has a team that counts."]
    if unmatched := [title(group) for group in others if group.id not in matched]:
        warnings.append(
            f"The baseline has no teams on the same task, read at the same point and with a budget "
            f"in common, for {listed(unmatched, 3)}."
        )
    if unpriced := [title(group) for group in others if group.id in matched - priced]:
        warnings.append(
            f"There is no comparison with the baseline at equal dollars for {listed(unpriced, 3)}. "
            "It takes a price for both sides (--prices), and each pool to cost at least as much "
            "as one team of the other."
        )
    return warnings


def _left_out(groups: Sequence[Group]) -> tuple[LeftOut, ...]:
    teams: dict[tuple[int, str, str], list[str]] = defaultdict(list)
    for group in groups:
        for absence in group.cohort.absences:
            teams[group.id, absence.source, absence.reason].append(absence.team)
    return tuple(
        LeftOut(*key, tuple(sorted(teams[key], key=lambda team: (len(team), team))))
        for key in sorted(teams)
    )
