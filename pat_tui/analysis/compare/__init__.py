"""Comparisons between groups of teams."""
