"""The games' cycle, a step at a time: cases, episodes, questions, a model, and episodes again."""
