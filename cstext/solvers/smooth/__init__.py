"""The solver for linear functions under a smooth loss."""
