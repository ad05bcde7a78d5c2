"""Decision rules: the Bayes decision and the best constant."""
