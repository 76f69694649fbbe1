"""Wires one run together."""
