"""Typed values and the rules of the experiment. No I/O."""
