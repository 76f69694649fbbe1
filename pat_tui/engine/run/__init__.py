"""Runs a plan: its servers, containers and agents, and the operator's commands."""
