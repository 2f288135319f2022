"""Games in the one rollout loop: cases as its worlds, and the agents that choose among moves."""
