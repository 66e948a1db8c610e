"""Finds by experiment which lines of a request make a model do something."""
