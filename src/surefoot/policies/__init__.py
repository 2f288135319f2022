"""Proposers: from an observation to candidate chunks."""
