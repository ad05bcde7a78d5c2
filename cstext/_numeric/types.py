"""Names for the types of arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

#: Floats of either precision, with any number of axes.
type Array = NDArray[np.floating[Any]]
type Vector = NDArray[np.float64]
type Indices = NDArray[np.intp]
#: Validated features: a two-dimensional array or a CSR matrix of float64.
type Matrix = NDArray[np.float64] | sparse.csr_array
