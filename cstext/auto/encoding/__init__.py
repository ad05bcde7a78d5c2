"""Conversion of raw columns to numeric features."""
