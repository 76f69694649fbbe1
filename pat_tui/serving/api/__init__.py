"""The client for OpenAI-compatible APIs."""
