"""Runs and sweeps: their settings, teams, budgets and state."""
