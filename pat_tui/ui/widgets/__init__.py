"""General widgets and text formatting. Nothing here reads a run."""
