"""From scores to probabilities."""

from cstext.calibration.scores import CalibratedScores

__all__ = ["CalibratedScores"]
