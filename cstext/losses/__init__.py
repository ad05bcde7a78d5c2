"""The losses of the book, as vectorised functions."""

from cstext.losses.regression import absolute, directions, one_sided, squared
from cstext.losses.smooth import smooth_one_sided, smooth_one_sided_gradient
from cstext.losses.surrogate import (
    lee_lin_wahba,
    sigmoid,
    sigmoid_gradient,
    weighted_likelihood,
    weighted_likelihood_gradient,
)

__all__ = [
    "absolute",
    "directions",
    "lee_lin_wahba",
    "one_sided",
    "sigmoid",
    "sigmoid_gradient",
    "smooth_one_sided",
    "smooth_one_sided_gradient",
    "squared",
    "weighted_likelihood",
    "weighted_likelihood_gradient",
]
