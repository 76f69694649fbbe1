"""Installing packages with apt, pip and conda-forge."""
