"""Declared experiments: a file names the arms and the primary comparison before anything is run."""
