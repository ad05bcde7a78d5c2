"""Saved models: the format version that they record, and the migration of earlier formats."""
