"""Playing: controllers, executors, the agent and the rollout loop."""
