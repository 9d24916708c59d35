"""Cron expressions and RRULEs. Start at `occurrences`."""
