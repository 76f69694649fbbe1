"""Measuring the likeliest ways to serve a model on this machine, to keep the fastest."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pat_tui.domain import limits
from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.options import KvType, RunOptions
from pat_tui.domain.inference.serving import LocalServing, Speculation, SplitMode
from pat_tui.engine.planning.local import request_for, serving_of, this_machine
from pat_tui.engine.planning.model_settings import model_spec
from pat_tui.engine.planning.models import Confirm, default_context, local_model
from pat_tui.host import hardware
from pat_tui.serving.llamacpp.memory import with_speculation
from pat_tui.serving.llamacpp.placement import Q8_GAIN, Placement, place, placements
from pat_tui.serving.llamacpp.speed import Speed, measure_speed
from pat_tui.serving.llamacpp.tunings import Tuning, tuning_file

_LEAST_GAIN = 1.05  # below this, a candidate's lead may be noise
_CANNOT_PARK = PatError("contexts cannot be parked with these settings")


@dataclass(frozen=True)
class Candidate:
    """Settings to try. `slots` is the most for each replica."""

    replicas: int
    slots: int
    kv_type: KvType
    split_mode: SplitMode = "layer"
    speculation: Speculation = "none"


@dataclass(frozen=True)
class Trial:
    """A candidate's measured `speed`, or else the `failure` that prevented measuring it."""

    candidate: Candidate
    serving: LocalServing | None = None
    speed: Speed | None = None
    failure: PatError | None = None

    @property
    def score(self) -> float:
        """Tokens a second, discounted for a cache type that changes the model's output."""
        speed = self.speed.tokens_per_second if self.speed else 0
        return speed / (Q8_GAIN if self.candidate.kv_type == "q8_0" else 1)


async def tune(
    options: RunOptions, seconds: float, confirm: Confirm, on_trial: Callable[[Trial], None]
) -> tuple[Trial, Path]:
    """Returns the fastest trial, and the file that keeps it. Each trial generates for `seconds`."""
    name, weights, preset = local_model(options, confirm)
    machine = this_machine(hardware.usable_gpus(options.machine.gpus))
    request = request_for(options.machine, limits.AGENTS, default_context(preset), options.context)
    likely = placements(weights.size, weights.shape, machine, request)
    context = likely[0].context
    model = model_spec(name, weights.hash, context, preset, options)

    async def measure(tried: Candidate) -> Trial:
        sized = replace(request, context=context, replicas=tried.replicas, most_slots=tried.slots)
        shape = with_speculation(weights.shape, tried.speculation)
        changes = {"split_mode": tried.split_mode, "speculation": tried.speculation}
        try:
            placement = place(weights.size, shape, machine, replace(sized, kv_type=tried.kv_type))
            serving = serving_of(weights, placement, options.machine).model_copy(update=changes)
            speed = await measure_speed(serving, model, seconds)
        except PatError as failure:
            return Trial(tried, failure=failure)
        return Trial(tried, serving, speed)

    best = await _search(likely, measure, on_trial, can_draft=bool(weights.shape.draft_layers))
    if best.failure or not best.speed:
        raise best.failure or PatError("the model generated nothing", "Raise --seconds.")
    tuning = Tuning(
        model=name,
        context=context,
        **vars(best.candidate),
        kv_tokens=best.speed.shrunk_to,
        batch=best.speed.batch,
        tokens_per_second=best.speed.tokens_per_second,
    )
    file = tuning_file(weights.hash, context, machine.gpus, options.machine.llama_server)
    file.write_text(tuning.model_dump_json(indent=2))
    return best, file


async def _search(
    likely: list[Placement],
    measure: Callable[[Candidate], Awaitable[Trial]],
    on_trial: Callable[[Trial], None],
    can_draft: bool,
) -> Trial:
    """Tries the likeliest placements, and then changes one setting at a time from the fastest."""
    best, tried = Trial(_candidate(likely[0])), set[Candidate]()

    async def attempt(candidate: Candidate) -> None:
        nonlocal best
        if candidate not in tried:
            tried.add(candidate)
            trial = await measure(candidate)
            if trial.speed and not trial.speed.parks and best.speed and best.speed.parks:
                trial = replace(trial, speed=None, failure=_CANNOT_PARK)
            on_trial(trial)
            if len(tried) == 1 or trial.score > _LEAST_GAIN * best.score:
                best = trial

    # Trials are slow, so try only two placements with the likeliest cache type, and one without.
    same_type = [each for each in likely if each.kv_type == likely[0].kv_type]
    other_type = [each for each in likely if each.kv_type != likely[0].kv_type]
    for placement in same_type[:2] + other_type[:1]:
        await attempt(_candidate(placement))
        if any(len(replica.gpus) > 1 for replica in placement.replicas):
            await attempt(replace(_candidate(placement), split_mode="tensor"))
    batch = best.speed.batch // best.candidate.replicas if best.speed else 1
    await attempt(replace(best.candidate, slots=max(1, batch // 2)))
    await attempt(replace(best.candidate, speculation="ngram-mod"))
    if can_draft:
        await attempt(replace(best.candidate, speculation="draft-mtp"))
    return best


def _candidate(placement: Placement) -> Candidate:
    slots = max(replica.slots for replica in placement.replicas)
    return Candidate(len(placement.replicas), slots, placement.kv_type)
