"""Which cap holds for a run or a sweep, what it has spent so far, and stopping at the cap."""

from collections.abc import Sequence

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.plan import Plan
from pat_tui.domain.inference.money import format_dollars, total_spending
from pat_tui.engine.run.live_run import LiveRun
from pat_tui.engine.spend.spend_limiter import SpendLimiter
from pat_tui.store.experiment import ExperimentFolder


def cap_of(home: ExperimentFolder, plan: Plan, given: float | None) -> float | None:
    """The `given` --dollars, or else the last that was. Leaving it out never lifts a cap."""
    specs = [cell.spec for cell in plan.cells]
    stored = [status.spending for status in home.run_statuses()]
    total = total_spending(stored)
    cap = specs[0].model_copy(update={"dollars": given}).cap or (total.cap if total else None)
    cap = cap or next((spec.cap for spec in specs if spec.cap), None)
    if cap and not (all(stored) and all(spec.model.prices for spec in specs)):
        raise BadInput(
            f"{home.path} has no token prices for some or all of its work, so it cannot be capped",
            "Give --prices, as well as --dollars, from the start and to every extension.",
        )
    if cap and not plan.is_sweep and home.parent_sweep:
        raise BadInput("a cap is that of the whole sweep", f"Resume {home.path.parent}.")
    return cap


def open_limiter(home: ExperimentFolder, cap: float | None, runs: Sequence[LiveRun]) -> None:
    """Gives the runs one purse. When it is empty, they all stop."""
    total = total_spending(status.spending for status in home.run_statuses())

    def stop(most: float) -> None:
        assert cap
        for run in (run for run in runs if not run.ended):
            run.writer.cap(cap, reached=True)
            run.writer.incident(
                f"Stopped at the cap of {format_dollars(cap)}: "
                f"the next request could cost {format_dollars(most)}, which is more than is left."
            )
            run.controller.halting.set()

    limiter = SpendLimiter(cap, total.dollars + total.unconfirmed if total else 0.0, stop)
    for run in runs:
        run.limiter = limiter
        if cap:
            run.writer.cap(cap)
