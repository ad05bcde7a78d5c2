"""A standardised copy of dense features, in a layout for fast matrix products."""

from functools import cached_property

import numpy as np

from cstext._numeric.jit import jit_compile
from cstext._numeric.types import Array, Indices

_MAX_TILED_FEATURES = 64  # Rows up to this length are too short to vectorise well.
_TILE_ROWS = 1008  # Not a power of two, at which a tile's columns would map to the same cache sets.


class TiledMatrix:
    """The (N, d + 1) matrix ``Z = [(X - center) / scale, 1]``, in tiles of consecutive examples.

    With few features each tile is column-major, which makes a pass two to four times as fast. With
    many, there is a single row-major tile.

    Examples
    --------
    >>> Z = TiledMatrix(np.array([[1.0], [5.0]]), np.array([3.0]), np.array([2.0]), np.float32)
    >>> Z.compute_scores(np.array([[10.0, 1.0]]))
    array([[-9., 11.]], dtype=float32)
    """

    def __init__(self, X: Array, center: Array, scale: Array, dtype: type) -> None:
        self.dtype, (self.n_rows, d) = np.dtype(dtype), X.shape
        if d <= _MAX_TILED_FEATURES:
            tile_count = -(-self.n_rows // _TILE_ROWS)
            self._tiles = np.empty((tile_count, d + 1, min(self.n_rows, _TILE_ROWS)), dtype)
        else:
            self._tiles = np.empty((1, self.n_rows, d + 1), dtype).mT
        self._tiles[-1, :, (self.n_rows - 1) % self._tiles.shape[2] :] = 0
        _fill_tiles(self._tiles.mT, X, center, 1 / scale)

    def compute_scores(self, theta: Array) -> Array:
        """Return ``theta @ Z.T``, of shape (J, N)."""
        theta = theta.astype(self.dtype, copy=False)
        if len(self._tiles) == 1:
            return theta @ self._tiles[0]
        scores = np.empty((len(theta), self.n_rows), self.dtype)
        full_tiles, last_tile = self._split_by_tile(scores)
        np.matmul(theta, self._tiles[:-1], out=full_tiles)
        np.matmul(theta, self._tiles[-1, :, : last_tile.shape[1]], out=last_tile)
        return scores

    def compute_weighted_sums(self, weights: Array) -> Array:
        """Return ``weights @ Z`` for (J, N) weights."""
        weights = weights.astype(self.dtype, copy=False)
        if len(self._tiles) == 1:
            return (weights @ self._tiles[0].T).astype(np.float64)
        full_tiles, last_tile = self._split_by_tile(weights)
        sums = (full_tiles @ self._tiles[:-1].mT).sum(axis=0, dtype=np.float64)
        return sums + last_tile @ self._tiles[-1, :, : last_tile.shape[1]].T

    def select_rows(self, indices: Indices) -> Array:
        """Return ``Z[indices]``."""
        return self._tiles.mT[np.divmod(indices, self._tiles.shape[2])]

    @cached_property
    def squared_norms(self) -> Array:
        """The squared norm of each row of Z."""
        return np.einsum("tjn,tjn->tn", self._tiles, self._tiles).ravel()[: self.n_rows]

    def _split_by_tile(self, columns: Array) -> tuple[Array, Array]:
        """Return views of a (J, N) array: a stack for all tiles but the last, and the rest."""
        tile_count, _, size = self._tiles.shape
        end = (tile_count - 1) * size
        return columns[:, :end].reshape(len(columns), -1, size).swapaxes(0, 1), columns[:, end:]


@jit_compile
def _fill_tiles(tiles: Array, X: Array, center: Array, inverse_scale: Array) -> None:
    """Write ``[(X - center) * inverse_scale, 1]`` to `tiles`, indexed by tile, row and column."""
    d, size = X.shape[1], tiles.shape[1]
    for t in range(len(tiles)):
        block = X[t * size : (t + 1) * size]
        for n in range(len(block)):
            for j in range(d):
                tiles[t, n, j] = (block[n, j] - center[j]) * inverse_scale[j]
            tiles[t, n, d] = 1
