"""Containers for agents and verifiers: their images, their limits, and commands in them."""
