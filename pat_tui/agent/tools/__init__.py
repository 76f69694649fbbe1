"""The tools that an agent can call, one to a file. tool.py says how to add one."""
