"""Schedules, and the plain English, cron and file fields that they are read from."""

from engine.schedule.when.phrase import Ambiguous, Reading, parse
from engine.schedule.when.schedule import Schedule
from engine.schedule.when.spec import of_spec, to_spec

__all__ = ["Ambiguous", "Reading", "Schedule", "of_spec", "parse", "to_spec"]
