"""The programs that can drive an agent: pat's own loop, or an agent CLI."""
