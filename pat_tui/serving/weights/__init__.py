"""Downloading, converting and inspecting model files."""
