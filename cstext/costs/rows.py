"""Arguments with one entry for each row: checking their order, and reading groups."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


def check_row_order(**arguments: Any) -> None:
    """Raise if the pandas indexes of two arguments are different permutations of the same labels.

    Rows are paired by position. Indexes with other labels, as after ``reset_index`` on a subset,
    are no evidence of a misalignment.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [50, 30]})
    >>> check_row_order(X=X.sort_values("age"), y=pd.Series(["ill", "well"]))
    Traceback (most recent call last):
    ValueError: The index of y differs from that of X...
    """
    indexes = [(name, each.index) for name, each in arguments.items() if _has_index(each)]
    for position, (name, index) in enumerate(indexes):
        for other_name, other in indexes[:position]:
            if _is_reordering(index, other):
                raise _make_index_error(name, other_name)


def check_index(table: Any, name: str = "costs", /, **others: Any) -> None:
    """Raise if the pandas index of `table` differs in any way from that of one of the `others`."""
    if not _has_index(table):
        return
    for other_name, other in others.items():
        if _has_index(other) and len(other) == len(table) and not other.index.equals(table.index):
            raise _make_index_error(name, other_name)


def read_groups(groups: ArrayLike, n_rows: int, **others: object) -> NDArray[np.intp]:
    """Encode `groups` in order of first appearance, so that no result depends on their names.

    A pandas index on `groups` must agree with those of the `others`.

    Examples
    --------
    >>> read_groups(["zoe", "al", "zoe"], 3)
    array([0, 1, 0])
    """
    if np.shape(groups) != (n_rows,):
        raise ValueError(
            f"groups has shape {np.shape(groups)}, but needs one entry for each of {n_rows} rows. "
            "For a group that several columns define, use X.groupby(columns).ngroup()."
        )
    check_index(groups, "groups", **others)
    codes, names = pd.factorize(groups if isinstance(groups, pd.Index) else pd.Series(groups))
    if codes.min() < 0:
        raise ValueError(f"The group of row {codes.argmin()} is missing.")
    if len(names) == 1 < n_rows:
        raise ValueError("All the rows are in one group, but at least two groups are needed.")
    return codes


def _has_index(argument: Any) -> bool:
    return isinstance(argument, pd.DataFrame | pd.Series)


def _is_reordering(index: pd.Index, other: pd.Index) -> bool:
    if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
        return False
    return bool(index.isin(other).all() and other.isin(index).all())


def _make_index_error(name: str, other_name: str) -> ValueError:
    return ValueError(
        f"The index of {name} differs from that of {other_name}. If the rows already correspond "
        f"by position, pass {name}.set_axis({other_name}.index). If both indexes identify the "
        f"rows, pass {name}.loc[{other_name}.index]."
    )
