"""Checks of what the tests can try only on the CPU (docs/gpus.md)."""
