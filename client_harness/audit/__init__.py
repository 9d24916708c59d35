"""The audit: one tool that asks, run through every profile.

`plan` says which calls to make, `bench` makes them and records each as a `Trial`, `observer` tells
whether the tool acted, `verdicts` judges the trials, and `report` shows the result.
"""
