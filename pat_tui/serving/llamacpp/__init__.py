"""Building, placing and supervising pat's own llama-servers."""
