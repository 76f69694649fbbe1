"""Choosing how to spend a budget, by replaying plans on recorded curves."""
