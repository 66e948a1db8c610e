"""The demo's tour. Each step acts on a scratch copy of the sample, and then says what happened."""

from shelfscope.app.tour.banner import Tour

__all__ = ["Tour"]
