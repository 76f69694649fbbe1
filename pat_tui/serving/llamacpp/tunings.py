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
    """`slots` is the most for each replica, and so is `kv_tokens` if memory ran out with more.

    `tokens_per_second` was measured with `batch` replies at once, over all replicas.
    """

    model: str
    context: PositiveInt
    replicas: PositiveInt
    slots: PositiveInt
    kv_tokens: PositiveInt | None = None
    kv_type: KvType
    split_mode: SplitMode
    speculation: Speculation
    batch: PositiveInt
    tokens_per_second: PositiveFloat

    def speed_with(self, agents: int) -> float:
        """Fewer agents each go a little faster, so this errs on the slow side."""
        return self.tokens_per_second * min(1, agents / self.batch)


def tuning_file(weights: str, context: int, gpus: Sequence[Gpu], program: Path | None) -> Path:
    """`weights` is their hash, and `program` the user's own llama-server, if they name one."""
    devices = sorted(gpu.uuid for gpu in gpus) or hardware.cores()
    key = repr((weights, context, devices, program and str(program.absolute())))
    return cache_folder("tunings") / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"


def read_tuning(file: Path) -> Tuning | None:
    with suppress(OSError, ValueError):  # a torn one only leaves the choice to the estimate
        return Tuning.model_validate_json(file.read_bytes())
    return None


def latest_tuning(model: str) -> Tuning | None:
    """By the model's name, or of any model if that is empty."""
    files = sorted(cache_folder("tunings").glob("*.json"), key=lambda file: -file.stat().st_mtime)
    tunings = filter(None, map(read_tuning, files))
    return next((each for each in tunings if model in ("", each.model.lower())), None)
