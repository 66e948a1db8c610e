"""Comparing two prompts."""
