"""Detects faults of the machine, and pauses a run until they are gone."""
