"""Counts dollars, and stops at the user's limit."""
