"""Measures of policies and recordings: statistics, forks, drift, and advice on the horizon."""
