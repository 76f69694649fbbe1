"""pat clean"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pat_tui.cli.options.shared import json_option
from pat_tui.cli.output.terminal import confirm, is_interactive, show, show_json, show_table
from pat_tui.domain.units import format_size, plural
from pat_tui.host.folders import cache_folder

if TYPE_CHECKING:
    from pat_tui.engine.maintenance.cache import CacheEntry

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
    from pat_tui.engine.maintenance.cache import cache_entries, delete, disk_use
    from pat_tui.store.folder import Folder, all_folders

    entries = [entry for entry in cache_entries() if entry.kind in (kinds or _COSTS)]
    runs = [(path, disk_use(path), Folder(path).has_engine()) for path in all_folders()]
    runs.sort(key=lambda run: run[1], reverse=True)
    if not as_json:
        _show_runs(runs)
        _show_cache(entries)
    unused = [entry for entry in entries if not entry.in_use]
    asking = is_interactive() and not as_json
    chosen = [] if dry_run else unused if yes else _choose(unused, asking=asking)
    deleted = [entry for entry in chosen if delete(entry)]
    if as_json:
        show_json(
            {
                "freed_bytes": sum(entry.size for entry in deleted),
                "cache": [_json(entry) | {"deleted": entry in deleted} for entry in entries],
                "runs": [{"path": str(p), "bytes": size, "live": live} for p, size, live in runs],
            }
        )
    elif dry_run:
        show(f"Nothing was deleted. {_size(unused)} could be freed.")
    else:
        show(f"Freed {_size(deleted)}.")
        if busy := [entry for entry in chosen if entry not in deleted]:
            show(f"Kept {_size(busy)} that turned out to be in use.")
        if not asking and (left := [entry for entry in unused if entry not in chosen]):
            show(f"With --yes, {_size(left)} more would go, which is slow to get again.")


def _choose(entries: Sequence["CacheEntry"], *, asking: bool) -> list["CacheEntry"]:
    """Asks one question for each model, and one for each other kind."""
    groups: dict[str, list[CacheEntry]] = defaultdict(list)
    for entry in entries:
        groups[entry.about if entry.kind == "models" else f"the {entry.kind}"].append(entry)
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
            (f"  {format_size(size):>9}", "live" if live else "ended", path)
            for path, size, live in runs[:_RUNS_SHOWN]
        )
        show(f"  and {len(runs) - _RUNS_SHOWN} smaller\n" if runs[_RUNS_SHOWN:] else "")


def _show_cache(entries: Sequence["CacheEntry"]) -> None:
    groups: dict[tuple[str, ...], list[CacheEntry]] = defaultdict(list)
    for entry in entries:
        groups[entry.kind, entry.about, "in use" if entry.in_use else ""].append(entry)
    show(f"The cache in {cache_folder()}, {_size(entries)}.")
    show_table((f"  {_size(group):>9}", *columns) for columns, group in groups.items())
    show()


def _size(entries: Sequence["CacheEntry"]) -> str:
    return format_size(sum(entry.size for entry in entries))


def _json(entry: "CacheEntry") -> dict[str, object]:
    names = {"kind": entry.kind, "name": entry.name, "about": entry.about}
    return {**names, "bytes": entry.size, "in_use": entry.in_use}
