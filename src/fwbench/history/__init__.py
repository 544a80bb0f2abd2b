"""Suites, the history that they keep, and the alarms that it raises."""
