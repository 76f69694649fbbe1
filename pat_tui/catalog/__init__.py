"""Loads tasks and model presets."""
