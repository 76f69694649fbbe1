"""What a model's architecture says about the memory that serving it takes."""

from typing import Annotated

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

_Count = Annotated[int, Field(ge=0, lt=2**50)]
_Layers = Annotated[int, Field(ge=0, le=1024)]


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class ModelShape:
    """A model's dimensions. Runs of format 1 may have stored only the first three fields."""

    trained_context: Annotated[_Count, Field(gt=0)]
    kv_bytes_per_token: _Count  # keys and values at f16, over every layer that keeps them
    state_bytes: _Count  # a hybrid model's recurrent state for one sequence, whatever its length
    layers: Annotated[_Layers, Field(gt=0)] = 1
    kv_layers: _Layers = 1  # those that keep keys and values; the others keep recurrent state
    draft_layers: _Layers = 0  # further ones that predict several tokens (MTP)
    width: _Count = 0
    feed_forward: _Count = 0
    head_size: _Count = 0
    vocabulary: _Count = 0
