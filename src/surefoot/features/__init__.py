"""How observations and actions are understood: features, presets, and the plant that actions drive."""
