"""Policies that were made elsewhere: a Python callable, a LeRobot checkpoint, or an openpi server."""
