"""What a model's architecture says about the memory that each agent's context takes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelShape:
    trained_context: int
    kv_bytes_per_token: int  # keys and values at f16, over every layer that keeps them
    state_bytes: int  # a hybrid model's recurrent state for one sequence, whatever its length
