"""The rankings behind `describe`."""
