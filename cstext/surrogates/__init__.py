"""Classifiers that minimise a weighted likelihood loss or a smooth surrogate of the cost."""
