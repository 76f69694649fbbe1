"""Measuring the likeliest ways to serve a model on this machine, to keep the fastest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pat_tui.domain import limits
from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.options import KvType, RunOptions
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.serving import LocalServing, Speculation, SplitMode
from pat_tui.engine.planning.local import serving_of, this_machine, wishes_of
from pat_tui.engine.planning.model_settings import model_spec
from pat_tui.engine.planning.models import Confirm, local_model, usual_context
from pat_tui.host import hardware
from pat_tui.serving.llamacpp.memory import with_speculation
from pat_tui.serving.llamacpp.placement import (
    Q8_GAIN,
    Hardware,
    Placement,
    PlacementRequest,
    place,
    placements,
)
from pat_tui.serving.llamacpp.speed import Speed, measure_speed
from pat_tui.serving.llamacpp.tunings import Tuning, tuning_file
from pat_tui.serving.weights.model_files import Weights

_GAIN = 1.05  # below this, a candidate's lead may be noise
_CANNOT_PARK = PatError("contexts cannot be parked with these settings")


@dataclass(frozen=True)
class Candidate:
    """`slots` is the most for each replica."""

    replicas: int
    slots: int
    kv_type: KvType
    split_mode: SplitMode = "layer"
    speculation: Speculation = "none"


@dataclass(frozen=True)
class Trial:
    """With no `speed`, `failure` says why."""

    candidate: Candidate
    serving: LocalServing | None = None
    speed: Speed | None = None
    failure: PatError | None = None

    @property
    def worth(self) -> float:
        speed = self.speed.tokens_per_second if self.speed else 0
        return speed / (Q8_GAIN if self.candidate.kv_type == "q8_0" else 1)


def tune(
    options: RunOptions, seconds: float, confirm: Confirm, tell: Callable[[Trial], None]
) -> tuple[Trial, Path]:
    """The fastest trial, and the file that keeps it. Each trial generates for `seconds`."""
    gpus = hardware.usable_gpus(options.machine.gpus)
    found, preset = local_model(options.model, gpus, options.machine, confirm)
    wishes = wishes_of(options.machine, limits.AGENTS, usual_context(preset), options.context)
    machine = this_machine(gpus)
    likely = placements(found.size, found.shape, machine, wishes)
    name, context = preset.name if preset else found.path.stem, likely[0].context
    model = model_spec(name, found.hash, context, preset, options)
    search = _Search(found, model, machine, replace(wishes, context=context), options, seconds)
    best = search.run(likely, tell)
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
    file = tuning_file(found.hash, context, gpus, options.machine.llama_server)
    file.write_text(tuning.model_dump_json(indent=2))
    return best, file


@dataclass(frozen=True)
class _Search:
    found: Weights
    model: ModelSpec
    machine: Hardware
    wishes: PlacementRequest
    options: RunOptions
    seconds: float

    def run(self, likely: list[Placement], tell: Callable[[Trial], None]) -> Trial:
        """Changes one setting at a time from the fastest so far, so that trials stay few."""
        best, tried = Trial(_candidate(likely[0])), set[Candidate]()

        def attempt(candidate: Candidate) -> None:
            nonlocal best
            if candidate not in tried:
                tried.add(candidate)
                trial = self._try(candidate)
                if trial.speed and not trial.speed.parks and best.speed and best.speed.parks:
                    trial = replace(trial, speed=None, failure=_CANNOT_PARK)
                tell(trial)
                if len(tried) == 1 or trial.worth > _GAIN * best.worth:
                    best = trial

        for placement in _worth_trying(likely):
            attempt(_candidate(placement))
            if any(len(replica.gpus) > 1 for replica in placement.replicas):
                attempt(replace(_candidate(placement), split_mode="tensor"))
        attempt(replace(best.candidate, slots=max(1, self._batch(best) // 2)))
        attempt(replace(best.candidate, speculation="ngram-mod"))
        if self.found.shape.draft_layers:
            attempt(replace(best.candidate, speculation="draft-mtp"))
        return best

    def _batch(self, trial: Trial) -> int:
        return trial.speed.batch // trial.candidate.replicas if trial.speed else 1

    def _try(self, candidate: Candidate) -> Trial:
        wishes = replace(
            self.wishes,
            replicas=candidate.replicas,
            most_slots=candidate.slots,
            kv_type=candidate.kv_type,
        )
        changes = {"split_mode": candidate.split_mode, "speculation": candidate.speculation}
        try:
            shape = with_speculation(self.found.shape, candidate.speculation)
            placement = place(self.found.size, shape, self.machine, wishes)
            serving = serving_of(self.found, placement, self.options.machine)
            serving = serving.model_copy(update=changes)
            return Trial(candidate, serving, measure_speed(serving, self.model, self.seconds))
        except PatError as failure:
            return Trial(candidate, failure=failure)


def _worth_trying(likely: list[Placement]) -> Iterator[Placement]:
    """The two best groupings with the best cache type, and the best with the other type."""
    yield from [each for each in likely if each.kv_type == likely[0].kv_type][:2]
    yield from [each for each in likely if each.kv_type != likely[0].kv_type][:1]


def _candidate(placement: Placement) -> Candidate:
    slots = max(replica.slots for replica in placement.replicas)
    return Candidate(len(placement.replicas), slots, placement.kv_type)
