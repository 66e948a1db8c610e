"""The loopback server that an agent talks to in place of its provider."""
