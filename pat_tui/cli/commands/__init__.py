"""The commands that work on runs and tasks, a module for each."""
