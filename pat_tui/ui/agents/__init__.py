"""The agents, and their transcripts."""
