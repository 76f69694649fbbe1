"""Turns the user's options into exact settings. Nothing here starts an agent."""
