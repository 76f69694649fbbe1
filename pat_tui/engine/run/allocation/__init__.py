"""Who gets a live run's budget: its rules, its forks and its other new teams."""
