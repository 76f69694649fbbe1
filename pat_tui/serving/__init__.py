"""Gets replies from a model: builds, starts and talks to servers."""
