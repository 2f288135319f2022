"""The lab: an interactive slalom, served to a browser."""
