"""What drives an agent: its harness, tools, context and prompts."""
