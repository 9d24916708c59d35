"""Scenarios: YAML files that script calls, answers and expected results."""
