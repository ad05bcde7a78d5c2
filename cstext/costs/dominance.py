"""Decisions that the costs alone rule out, and the decisions that are taken in their stead.

A decision is *dominated* if another never costs more and sometimes costs less. A cost is
*prohibitive* if it is far more than its decision could save on all the training rows together.
Such a cost would set the scale of the normalised costs, and reduce the others to rounding errors.
So it is capped, and its decision is ruled out unless the model can tell where to avoid it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cstext._numeric import Indices, Vector
from cstext.costs.contract import Costs
from cstext.costs.units import compute_excess_costs

# A prohibitive cost exceeds a multiple of the best constant's largest excess cost, plus a multiple
# of the most that its decision can save over that constant. Its cap has a smaller saving term.
_CONSTANT_MULTIPLE = 100
_SAVING_MULTIPLE = 500
_CAP_SAVING_MULTIPLE = 4


class Substitutions(NamedTuple):
    """Decision k is replaced by `substitutes[k]`, which is k itself if k is admissible.

    `surcharges[k]` is the mean cost that was removed from decision k for training.
    """

    substitutes: NDArray[np.intp]
    surcharges: NDArray[np.float64]

    def apply(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return (N, K) scores in which the substitute wins wherever a replaced decision won.

        In those rows the scores above the substitute's are lowered to just below it.
        """
        scores, winners = np.array(scores), scores.argmax(axis=1)
        rows = np.flatnonzero(self.substitutes[winners] != winners)
        substitutes = self.substitutes[winners[rows]]
        kept = scores[rows, substitutes]
        scores[rows] = np.minimum(scores[rows], np.nextafter(kept, -np.inf)[:, None])
        scores[rows, substitutes] = kept
        return scores


def rule_out_decisions(
    costs: Costs, predict_held_out: Callable[[Costs], Indices] | None = None
) -> tuple[Costs, Substitutions | None]:
    """Return the costs to train on, and the substitutions, or None if nothing is ruled out.

    A decision with a prohibitive cost is ruled out if it is the cheapest for no row, or if
    `predict_held_out`, given the capped costs, takes it on a row where it is prohibitive. It then
    gets the costs of the best constant, which is also its substitute. Without `predict_held_out`,
    which suits a model of the exact expected costs, the other costs are not capped.

    Examples
    --------
    >>> from cstext.costs import read_costs
    >>> costs, substitutions = rule_out_decisions(read_costs(None, costs=[[0, 1, 1e11], [5, 0, 2]]))
    >>> costs.table.tolist(), substitutions.substitutes.tolist()
    ([[0.0, 1.0, 1.0], [5.0, 0.0, 0.0]], [0, 1, 1])
    """
    row_counts = np.bincount(costs.rows, minlength=len(costs.table))
    occurs = slice(None) if row_counts.all() else row_counts > 0
    excess_costs = compute_excess_costs(costs.table[occurs])
    totals, decisions = row_counts[occurs] @ excess_costs, np.arange(len(costs.classes))
    caps = _compute_caps(excess_costs, row_counts[occurs], int(totals.argmin()))
    table, excluded = costs.table, np.isfinite(caps)
    if excluded.any():
        excluded &= excess_costs.min(axis=0) > 0
        if predict_held_out is not None and np.isfinite(caps[~excluded]).any():
            table = np.minimum(table, table.min(axis=1, keepdims=True) + caps)
            held_out = predict_held_out(replace(costs, table=table))
            excluded[held_out[(table < costs.table)[costs.rows, held_out]]] = True
    dominators = find_dominators(excess_costs) & ~excluded
    admissible = ~(excluded | dominators.any(axis=1))
    if admissible.all() and table is costs.table:
        return costs, None
    constant = np.where(admissible, totals, np.inf).argmin()
    cheapest_dominators = np.where(dominators & admissible, totals, np.inf).argmin(axis=1)
    substitutes = np.select([admissible, excluded], [decisions, constant], cheapest_dominators)
    table = table.take(np.where(excluded, constant, decisions), axis=1)
    surcharges = row_counts @ (costs.table - table) / len(costs.rows)
    return replace(costs, table=table), Substitutions(substitutes, surcharges)


def find_dominators(tables: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For (..., R, K) costs, return (..., K, K) flags: at [j, k], whether decision k dominates j.

    Examples
    --------
    >>> find_dominators(np.array([[0.0, 3.0], [2.0, 2.0]])).tolist()
    [[False, False], [True, False]]
    """
    K = tables.shape[-1]
    # The row in which j is cheapest refutes nearly all pairs, so few need a pass over all rows.
    cheapest_rows = np.take_along_axis(tables, tables.argmin(axis=-2)[..., None], axis=-2)
    own_costs = cheapest_rows.diagonal(axis1=-2, axis2=-1)[..., None]
    dominators = (cheapest_rows <= own_costs) & ~np.eye(K, dtype=bool)
    candidates = dominators.reshape(-1, K, K).any(axis=0)
    for j in np.flatnonzero(candidates.any(axis=1)):
        others, own = tables[..., candidates[j]], tables[..., [j]]
        dominates = (others <= own).all(axis=-2) & (others < own).any(axis=-2)
        dominators[..., j, :][..., candidates[j]] = dominates
    return dominators


def _compute_caps(excess_costs: NDArray[np.float64], row_counts: Indices, constant: int) -> Vector:
    """Return the cap on each decision's excess costs: infinite unless one is prohibitive."""
    maxima = excess_costs.max(axis=0)
    floor, caps = _CONSTANT_MULTIPLE * maxima[constant], np.full(len(maxima), np.inf)
    # With a floor of 0 the constant is perfect, and dominates the others.
    for k in np.flatnonzero((maxima > floor) & (floor > 0)):
        saving = row_counts @ np.maximum(excess_costs[:, constant] - excess_costs[:, k], 0)
        if maxima[k] > floor + _SAVING_MULTIPLE * saving:
            caps[k] = floor + _CAP_SAVING_MULTIPLE * saving
    return caps
