"""Writes one run, or one turn, as a recording that can be shared."""

from shelfscope.analysis.export.writing import Exported, export_run

__all__ = ["Exported", "export_run"]
