"""Inserts the flags and barriers that order a core's pipes."""

from ptoc.lowering.ascend.schedule.sync.insert_sync import InsertSync

__all__ = ["InsertSync"]
