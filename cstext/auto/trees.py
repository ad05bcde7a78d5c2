"""Tree ensembles as plain arrays: scikit-learn fits them, and compiled code evaluates them.

The exporters read fitted attributes only, so they also convert the models in earlier files.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches

from cstext._numeric import Array, jit_compile, unwrap_interrupts

type NodeIndices = NDArray[np.int32]

_BATCH_SIZE = 4096  # Rows that pass through one tree while its nodes are in the cache.
_LANE_COUNT = 8  # Rows that descend together, so that their memory accesses overlap.


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """The function ``intercepts + Σ_t values[leaf_t(x)]``, with all trees' nodes concatenated.

    From split ``i``, a row goes to ``children[i, int(x[features[i]] > thresholds[i])]``. A negative
    node ``i`` is the leaf ``~i``. Tree ``t`` starts at ``roots[t]``, and its values are added to
    the outputs from ``first_outputs[t]`` on. `input_dtype` is the precision in which it was fitted.

    Examples
    --------
    >>> from sklearn.ensemble import RandomForestRegressor
    >>> forest = RandomForestRegressor(2, bootstrap=False).fit([[0], [1]], [5, 7])
    >>> TreeEnsemble.from_forest(forest).predict(np.array([[0.2], [0.9]]))
    array([[5.],
           [7.]])
    """

    roots: NodeIndices
    first_outputs: NodeIndices
    features: NodeIndices
    thresholds: Array
    children: NodeIndices
    values: Array
    intercepts: Array
    input_dtype: str

    @classmethod
    def from_forest(cls, forest: BaseEstimator) -> Self:
        """Export a regression forest's ``predict``, or a classifier's ``predict_proba``."""
        states = [estimator.tree_.__getstate__() for estimator in forest.estimators_]
        nodes = np.concatenate([state["nodes"] for state in states])
        is_leaf = nodes["left_child"] < 0
        values = np.concatenate(
            [state["values"][state["nodes"]["left_child"] < 0] for state in states]
        )
        values = values.reshape(len(values), -1) / len(states)
        children = np.column_stack([nodes["left_child"], nodes["right_child"]])
        roots, children = _renumber_nodes((state["nodes"] for state in states), is_leaf, children)
        return cls(
            roots=roots,
            first_outputs=np.zeros_like(roots),
            features=nodes["feature"][~is_leaf].astype(np.int32),
            thresholds=nodes["threshold"][~is_leaf],
            children=children,
            values=values,
            intercepts=np.zeros(values.shape[1]),
            input_dtype="float32",
        )

    @classmethod
    def from_boosting(cls, model: BaseEstimator) -> Self:
        """Export the logits of histogram gradient boosting on finite numeric features."""
        trees = [predictor.nodes for iteration in model._predictors for predictor in iteration]
        nodes = np.concatenate(trees)
        is_leaf = nodes["is_leaf"].astype(bool)
        children = np.column_stack([nodes["left"], nodes["right"]])
        roots, children = _renumber_nodes(trees, is_leaf, children)
        intercepts = model._baseline_prediction.ravel().astype(np.float64)
        return cls(
            roots=roots,
            first_outputs=np.arange(len(trees), dtype=np.int32) % len(intercepts),
            features=nodes["feature_idx"][~is_leaf].astype(np.int32),
            thresholds=nodes["num_threshold"][~is_leaf],
            children=children,
            values=nodes["value"][is_leaf][:, None],
            intercepts=intercepts,
            input_dtype="float64",
        )

    @unwrap_interrupts()
    def predict(self, X: Array) -> Array:
        """Return the outputs for state row of `X`."""
        X = np.ascontiguousarray(X.astype(self.input_dtype, copy=False), dtype=np.float64)
        outputs = np.tile(self.intercepts, (len(X), 1))
        splits = self.features, self.thresholds, self.children
        for rows in gen_batches(len(X), _BATCH_SIZE):
            _add_leaf_values(
                X[rows], self.roots, self.first_outputs, *splits, self.values, outputs[rows]
            )
        return outputs


def _renumber_nodes(
    trees: Iterable[NDArray[np.void]], is_leaf: NDArray[np.bool_], children: NDArray[np.integer]
) -> tuple[NodeIndices, NodeIndices]:
    """Return the roots and the splits' children, with splits and leaves numbered separately."""
    sizes = np.array([len(tree) for tree in trees])
    starts = sizes.cumsum() - sizes
    new_indices = np.where(is_leaf, -is_leaf.cumsum(), (~is_leaf).cumsum() - 1).astype(np.int32)
    return new_indices[starts], new_indices[(children + starts.repeat(sizes)[:, None])[~is_leaf]]


@jit_compile
def _add_leaf_values(
    X: Array,
    roots: NodeIndices,
    first_outputs: NodeIndices,
    features: NodeIndices,
    thresholds: Array,
    children: NodeIndices,
    values: Array,
    outputs: Array,
) -> None:
    """Add the sum ``Σ_t values[leaf_t(x)]`` of a `TreeEnsemble` to `outputs`, for each row x."""
    nodes = np.empty(_LANE_COUNT, np.int32)
    for tree in range(len(roots)):
        first_output = first_outputs[tree]
        for start in range(0, len(X), _LANE_COUNT):
            lane_count = min(_LANE_COUNT, len(X) - start)
            nodes[:] = roots[tree]
            is_active = roots[tree] >= 0
            while is_active:
                is_active = False
                for lane in range(lane_count):
                    # A lane at a leaf evaluates split 0 and discards it, which avoids a branch.
                    node = nodes[lane]
                    split = np.uint32(max(node, 0))
                    is_right = X[start + lane, np.uint32(features[split])] > thresholds[split]
                    child = children[split, np.uint32(is_right)]
                    nodes[lane] = node if node < 0 else child
                    is_active |= nodes[lane] >= 0
            for lane in range(lane_count):
                for j in range(values.shape[1]):
                    outputs[start + lane, first_output + j] += values[~nodes[lane], j]
