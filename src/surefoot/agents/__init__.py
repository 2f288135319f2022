"""The one agent: its controller, executor and guard, and its saved folder."""
