"""Traces any agent's prompt to the files and lines of a folder, with no knowledge of the agent."""
