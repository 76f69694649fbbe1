"""Printing measurements, and holding them to their targets."""

from statistics import median

from pat_tui.cli.terminal import show, show_table

missed = []


def spread(values, form=".1f"):
    """The median, with the range if there are several."""
    ends = f" ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else ""
    return f"{median(values):{form}}{ends}"


def table(title, rows):
    show(f"\n{title}")
    show_table([[str(cell) for cell in row] for row in rows])


def target(claim, value, *, least=None, most=None):
    held = (least is None or value >= least) and (most is None or value <= most)
    bound = f"at least {least:g}" if most is None else f"at most {most:g}"
    show(f"{'met' if held else 'MISSED':<7} {claim}: {value:.3g}, {bound}")
    if not held:
        missed.append(claim)
