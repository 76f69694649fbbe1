"""What the views are built from. Nothing here knows about a run's folder."""
