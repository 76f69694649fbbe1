"""pat: a workstation lab for parallel agent teams."""
