"""Scoring a submission with its task's verifier. Works without an engine."""
