"""Critics: the probability of success before the deadline, once a candidate is played."""
