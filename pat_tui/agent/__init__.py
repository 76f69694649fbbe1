"""The native agent: its turn, tools, context and prompts."""
