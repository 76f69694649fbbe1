"""Runs a plan: servers, containers, agents and the operator's commands."""
