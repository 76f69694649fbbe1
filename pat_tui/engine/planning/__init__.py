"""Turns the user's options into a `Plan`, which holds exact settings. Nothing here starts an agent.

Planning functions are async because they query servers. Downloads and builds block the event loop.
"""
