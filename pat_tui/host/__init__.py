"""The machine that pat runs on: folders, child processes, hardware and packages."""
