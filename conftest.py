"""Settings for every test, doctest and notebook."""

import os

# Notebook kernels and other subprocesses do not inherit pytest's `filterwarnings`.
os.environ["PYTHONWARNINGS"] = "error::FutureWarning"
