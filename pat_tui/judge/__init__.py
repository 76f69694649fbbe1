"""Snapshot in, verdict out. Works with no engine."""
