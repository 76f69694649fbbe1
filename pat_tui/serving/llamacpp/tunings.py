"""What `pat tune` has found fastest, kept for each model, context and set of devices."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from pat_tui.domain.experiment.options import KvType
from pat_tui.domain.inference.serving import Speculation, SplitMode
from pat_tui.domain.machine import Gpu
from pat_tui.domain.settings import Settings
from pat_tui.host import hardware
from pat_tui.host.folders import cache_folder


class Tuning(Settings):
    """The fastest settings that were measured."""

    model: str
    context: PositiveInt
    replicas: PositiveInt
    slots: PositiveInt  # the most for each replica
    kv_tokens: PositiveInt | None = None  # the most for each replica, if memory ran out with more
    kv_type: KvType
    split_mode: SplitMode
    speculation: Speculation
    batch: PositiveInt  # replies at once during the measurement, over all replicas
    tokens_per_second: PositiveFloat

    def speed_with(self, agents: int) -> float:
        """Tokens a second for this many agents. It errs low, since fewer each go a bit faster."""
        return self.tokens_per_second * min(1, agents / self.batch)


def tuning_file(weights: str, context: int, gpus: Sequence[Gpu], program: Path | None) -> Path:
    """Where a tuning is kept. `weights` is a hash, and `program` the user's own llama-server."""
    devices = sorted(gpu.uuid for gpu in gpus) or hardware.cores()
    key = repr((weights, context, devices, program and str(program.absolute())))
    return cache_folder("tunings") / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"


def read_tuning(file: Path) -> Tuning | None:
    with suppress(OSError, ValueError):  # without it, the placement is chosen by estimate
        return Tuning.model_validate_json(file.read_bytes())
    return None


def latest_tuning(model: str) -> Tuning | None:
    """The newest tuning for a model's name, or for any model if the name is empty."""
    files = sorted(cache_folder("tunings").glob("*.json"), key=lambda file: -file.stat().st_mtime)
    tunings = filter(None, map(read_tuning, files))
    return next((each for each in tunings if model in ("", each.model.lower())), None)
