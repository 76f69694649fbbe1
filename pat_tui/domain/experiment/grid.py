"""Expanding a sweep's options into one cell for each task, team size and varied value."""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.options import FORUM_SETTINGS, MachineOptions, RunOptions
from pat_tui.domain.experiment.teams import Shard, cell_seed, plan_teams

_MACHINE = {field.name for field in fields(MachineOptions)}
_LONGEST_PART = 40


@dataclass(frozen=True)
class Variant:
    """One value of an option that a sweep varies."""

    option: str
    text: str  # the value as the user wrote it
    value: Any

    def __str__(self) -> str:
        return f"{self.option.replace('_', '-')}={self.text}"

    def applied(self, options: RunOptions) -> RunOptions:
        if self.option in _MACHINE:
            return replace(options, machine=replace(options.machine, **{self.option: self.value}))
        name = "start_from" if self.option == "from" else self.option
        return replace(options, **{name: self.value})


@dataclass(frozen=True)
class NamedTask:
    given: str  # the path or name that the user gave
    name: str  # the name in its task.toml


@dataclass(frozen=True)
class CellOptions:
    name: str
    stage: str  # the same for cells that can share model servers
    task: str
    options: RunOptions

    @property
    def team_size(self) -> int:
        return self.options.team_size or 1

    def teams(self, shard: Shard) -> int:
        options, size = self.options, self.team_size
        together = bool(options.rules)
        members = plan_teams(options.agents or 1, size, options.seed, shard, together=together)
        return len(members) // size


@dataclass(frozen=True)
class Grid:
    """A sweep's options. Each cell has `teams` teams, or else `base.agents` agents."""

    tasks: Sequence[NamedTask]
    team_sizes: Sequence[int]
    teams: int | None
    axes: Sequence[Sequence[Variant]]  # the values of each varied option
    base: RunOptions
    repeats: int = 1

    def cells(self) -> list[CellOptions]:
        self._check()
        cells: dict[str, CellOptions] = {}
        for cell in self._cells():
            if cells.setdefault(cell.name, cell) != cell:
                raise BadInput(
                    f"two different cells would both be named {cell.name}",
                    "Give each task a name of its own in task.toml, and each value once.",
                )
        return list(cells.values())

    def _cells(self) -> Iterator[CellOptions]:
        axes = (range(1, self.repeats + 1), product(*self.axes), self.tasks, self.team_sizes)
        varies_rule = any(axis[0].option in ("keep", "plateau") for axis in self.axes)
        for repeat, variants, task, size in product(*axes):
            own = _with_an_effect(variants, size, self.base)
            options = self.base
            for variant in own:
                options = variant.applied(options)
            name = "-".join(map(_slug, (task.name, f"k{size}", *map(str, own))))
            name += f"-r{repeat}" if repeat > 1 else ""
            options = replace(
                options,
                refill=options.refill and bool(options.keep or options.plateau or not varies_rule),
                task=task.given,
                team_size=size,
                agents=self.teams * size if self.teams else self.base.agents,
                seed=cell_seed(options.seed, name),
                label=", ".join(filter(None, (self.base.label, *map(str, own)))) or None,
            )
            needs_servers = _MACHINE if options.machine.server else {*_MACHINE, "model"}
            stage = ", ".join(str(variant) for variant in own if variant.option in needs_servers)
            yield CellOptions(name, stage, task.name, options)

    def _check(self) -> None:
        agents, sizes = self.base.agents, self.team_sizes
        if not sizes:
            raise BadInput("a sweep needs team sizes", "Add --team-sizes, such as 1,5,10.")
        if bool(agents) == bool(self.teams):
            raise BadInput(
                "a sweep needs either --agents or --teams",
                "--agents 100 gives every team size 100 agents, and --teams 20 gives it 20 teams.",
            )
        count = self.repeats * len(self.tasks) * len(sizes) * math.prod(map(len, self.axes))
        if count > limits.CELLS:
            raise BadInput(
                f"that is {count:,} cells, and a sweep holds at most {limits.CELLS}",
                "Make several sweeps; `pat report` reads them together.",
            )
        if self.teams and self.teams * max(sizes) > limits.AGENTS:
            raise BadInput(
                f"a cell holds at most {limits.AGENTS:,} agents",
                f"Use --teams {limits.AGENTS // max(sizes)} or fewer, and several sweeps with "
                "different seeds.",
            )
        if agents and (unfit := [size for size in sizes if agents % size]):
            step = math.lcm(*sizes)
            near = (agents - agents % step, agents - agents % step + step)
            counts = " or ".join(str(count) for count in near if 0 < count <= limits.AGENTS)
            raise BadInput(
                f"{agents} agents do not split into teams of {unfit[0]}",
                f"Use {counts and f'--agents {counts}, '}other --team-sizes, or --teams.",
            )


def _with_an_effect(variants: Sequence[Variant], size: int, base: RunOptions) -> list[Variant]:
    """A cell with no forum or no rule serves for all values of the settings that need one."""
    values = {variant.option: variant.value for variant in variants}
    forum = values.get("forum", base.forum)
    unused = {*FORUM_SETTINGS} if size == 1 else set() if forum else {*FORUM_SETTINGS} - {"forum"}
    stopping = (values.get("keep", base.keep), values.get("plateau", base.plateau))
    if values.keys() & {"keep", "plateau"} and not any(stopping):
        unused.add("refill")
    return [variant for variant in variants if variant.option not in unused]


def _slug(text: str) -> str:
    """The text as part of a folder's name. If it is too long or not ASCII, a hash is added."""
    slug = re.sub(r"[^0-9a-z.]+", "-", text.lower()).strip("-.")
    if slug and text.isascii() and len(slug) <= _LONGEST_PART:
        return slug
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
    return f"{slug[:_LONGEST_PART]}-{digest}".lstrip("-")
