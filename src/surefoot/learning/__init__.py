"""Transitions, the one trainer, imitation, TD and `improve`."""
