"""The container that :func:`cstext.datasets.load` returns."""

import pandas as pd
from sklearn.utils import Bunch


class Dataset(Bunch):
    """A data set with its costs and credit. Read its fields as attributes or as keys.

    At most one of ``cost_matrix`` and ``costs`` is set, so both can be passed on together.

    Attributes
    ----------
    name : str
        The name given to :func:`load`.
    data : DataFrame of shape (N, d)
        The features. Text columns are categorical, and a missing value is NaN.
    target : Series of shape (N,)
        The true classes.
    cost_matrix : DataFrame of shape (K, K) or None
        Rows are the true class, columns the decision.
    costs : DataFrame of shape (N, K) or None
        One cost vector for each row of ``data``, with the same index.
    cost_note : str or None
        Where the costs come from, and what they assume.
    description : str
        What the rows are, and known caveats.
    credit : str
        Who made the data, whose copy this is, and what is known of the licence.

    Examples
    --------
    >>> from cstext import datasets
    >>> heart = datasets.load("heart")
    >>> heart
    <Dataset heart: 270 rows, 13 features, 2 classes, with cost_matrix>
    >>> heart["target"] is heart.target
    True
    """

    name: str
    data: pd.DataFrame
    target: pd.Series
    cost_matrix: pd.DataFrame | None
    costs: pd.DataFrame | None
    cost_note: str | None
    description: str
    credit: str

    def __repr__(self) -> str:
        n_rows, n_features = self.data.shape
        parts = [f"{n_rows} rows", f"{n_features} features", f"{self.target.nunique()} classes"]
        parts += [f"with {field}" for field in ("cost_matrix", "costs") if self[field] is not None]
        return f"<Dataset {self.name}: {', '.join(parts)}>"
