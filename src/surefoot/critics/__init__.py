"""Critics: the probability of success before the deadline, if a candidate is played and the policy goes on."""
