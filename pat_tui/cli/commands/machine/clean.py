"""pat clean"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pat_tui.cli.options.shared import json_option
from pat_tui.cli.output.terminal import confirm, is_interactive, show, show_json, show_table
from pat_tui.domain.units import format_size, plural

if TYPE_CHECKING:
    from pat_tui.engine.maintenance.cache import Cached

# Each kind, and what it takes to get it again. What costs nothing is deleted without a question.
_COSTS = {
    "engine": "built again",
    "models": "downloaded again",
    "packages": "installed again",
    "images": "pulled or built again",
    "scratch": None,
}
_RUNS_SHOWN = 5


@click.command("clean")
@click.argument("kinds", nargs=-1, type=click.Choice(list(_COSTS)))
@click.option("--dry-run", "-n", is_flag=True, help="Show the sizes, and delete nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask: delete all that is not in use.")
@json_option
def command(kinds: Sequence[str], dry_run: bool, yes: bool, as_json: bool) -> None:
    """Show what takes up disk, and free the cache, or only the kinds named.

    Asks before deleting what is slow to get again. Never deletes a run, or anything in use.
    """
    from pat_tui.engine.maintenance.cache import cached, delete, disk_use
    from pat_tui.host.folders import cache_folder
    from pat_tui.store.folder import Folder, all_folders

    things = [thing for thing in cached() if thing.kind in (kinds or _COSTS)]
    runs = [(path, disk_use(path), Folder(path).has_engine()) for path in all_folders()]
    runs.sort(key=lambda run: run[1], reverse=True)
    if not as_json:
        _show_runs(runs)
        _show_cache(cache_folder(), things)
    unused = [thing for thing in things if not thing.in_use]
    asking = is_interactive() and not as_json
    chosen = [] if dry_run else unused if yes else _choose(unused, asking=asking)
    deleted = [thing for thing in chosen if delete(thing)]
    if as_json:
        show_json(
            {
                "freed_bytes": sum(thing.size for thing in deleted),
                "cache": [_document(thing, thing in deleted) for thing in things],
                "runs": [{"path": str(p), "bytes": size, "live": live} for p, size, live in runs],
            }
        )
    elif dry_run:
        show(f"Nothing was deleted. {_size(unused)} could be freed.")
    else:
        show(f"Freed {_size(deleted)}.")
        if busy := [thing for thing in chosen if thing not in deleted]:
            show(f"Kept {_size(busy)} that turned out to be in use.")
        if not asking and (left := [thing for thing in unused if thing not in chosen]):
            show(f"With --yes, {_size(left)} more would go, which is slow to get again.")


def _choose(things: Sequence["Cached"], *, asking: bool) -> list["Cached"]:
    """One question for each model, and one for each other kind."""
    groups: dict[str, list[Cached]] = defaultdict(list)
    for thing in things:
        groups[thing.about if thing.kind == "models" else f"the {thing.kind}"].append(thing)
    chosen = []
    for title, group in groups.items():
        cost = _COSTS[group[0].kind]
        if not cost or (asking and confirm(f"Delete {title} ({_size(group)}), to be {cost}?")):
            chosen += group
    return chosen


def _show_runs(runs: Sequence[tuple[Path, int, bool]]) -> None:
    if runs:
        total = format_size(sum(size for _, size, _ in runs))
        show(f"{plural(len(runs), 'run')}, {total}. pat never deletes one; `rm -r` an ended one.")
        show_table(
            [
                (f"  {format_size(size):>9}", "live" if live else "ended", str(path))
                for path, size, live in runs[:_RUNS_SHOWN]
            ]
        )
        show(f"  and {len(runs) - _RUNS_SHOWN} smaller\n" if runs[_RUNS_SHOWN:] else "")


def _show_cache(folder: Path, things: Sequence["Cached"]) -> None:
    alike: dict[tuple[str, str, bool], list[Cached]] = defaultdict(list)
    for thing in things:
        alike[thing.kind, thing.about, thing.in_use].append(thing)
    show(f"The cache in {folder}, {_size(things)}.")
    show_table(
        [
            (f"  {_size(group):>9}", kind, about, "in use" if in_use else "")
            for (kind, about, in_use), group in alike.items()
        ]
    )
    show()


def _size(things: Iterable["Cached"]) -> str:
    return format_size(sum(thing.size for thing in things))


def _document(thing: "Cached", deleted: bool) -> dict[str, object]:
    return {
        "kind": thing.kind,
        "name": thing.name,
        "about": thing.about,
        "bytes": thing.size,
        "in_use": thing.in_use,
        "deleted": deleted,
    }
