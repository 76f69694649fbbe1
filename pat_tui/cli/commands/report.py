"""pat report"""

import os
import shutil
from pathlib import Path

import click

from pat_tui.cli.commands.machine.completion import complete_run
from pat_tui.cli.options.shared import TEXT, Parsed, json_option
from pat_tui.cli.output.terminal import show, show_json
from pat_tui.domain.errors import BadInput
from pat_tui.domain.units import parse_count

_PATH = click.Path(path_type=Path)


@click.command("report")
@click.argument(
    "sources",
    metavar="RUN|SWEEP|FILE.csv...",
    type=_PATH,
    nargs=-1,
    required=True,
    shell_complete=complete_run,
)
@json_option
@click.option("--html", type=_PATH, metavar="FILE", help="Also write a page with figures.")
@click.option("--metric", type=TEXT, metavar="NAME", help="Report the winners' held-out metric.")
@click.option(
    "--at-tokens",
    type=Parsed("N", parse_count, 1, 10**12),
    help="Read scores when each agent had generated this many tokens.",
)
@click.option("--baseline", type=TEXT, metavar="LABEL", help="Compare other labels with this one.")
@click.option("--prices", type=_PATH, metavar="FILE", help="Your GPU and token prices, in TOML.")
@click.option("--minimize", is_flag=True, help="In CSV files, lower scores are better.")
def command(
    sources: tuple[Path, ...],
    as_json: bool,
    html: Path | None,
    metric: str | None,
    at_tokens: int | None,
    baseline: str | None,
    prices: Path | None,
    minimize: bool,
) -> None:
    """Say which team size is best, and how sure that is.

    A folder of runs or of a sweep's shards counts as all that it holds.
    """
    from pat_tui import analysis  # numpy would slow --help down

    if html:
        _check_page(html)
    report = analysis.report(
        *sources,
        metric=metric,
        at_tokens=at_tokens,
        baseline=baseline,
        prices=prices,
        minimize=minimize,
    )
    if html:
        html.write_text(analysis.to_html(report), encoding="utf-8")
    if as_json:
        show_json(analysis.to_json(report))
        return
    show(analysis.to_text(report, min(max(shutil.get_terminal_size().columns, 60), 120)))
    show(f"\nWrote {html}" if html else "\n--html FILE adds figures and every budget.")


def _check_page(path: Path) -> None:
    """The suffix keeps `--html scores.csv` from overwriting the scores."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"--html {path} does not end in .html", "Name the page, as in report.html.")
    if os.path.isdir(path) or not os.path.isdir(path.parent):
        raise BadInput(f"cannot write {path}", "Give --html a file in a folder that exists.")
