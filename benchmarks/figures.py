"""Printing measurements, and holding them to their targets."""

from statistics import median

from pat_tui.cli.output.terminal import show, show_table

missed = []
not_held = []  # a claim that contains one of these phrases is shown with no target


def spread(values, form=".1f"):
    """The median, with the range if there are several."""
    ends = f" ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else ""
    return f"{median(values):{form}}{ends}"


def table(title, rows):
    show(f"\n{title}")
    show_table([[str(cell) for cell in row] for row in rows])


def target(claim, value, *, least=None, most=None):
    if any(phrase in claim for phrase in not_held):
        show(f"{'shown':<7} {claim}: {value:.3g}")
        return
    held = (least is None or value >= least) and (most is None or value <= most)
    bound = f"at least {least:g}" if most is None else f"at most {most:g}"
    show(f"{'met' if held else 'MISSED':<7} {claim}: {value:.3g}, {bound}")
    if not held:
        missed.append(claim)
