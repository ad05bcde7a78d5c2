"""The four small examples of Hsuan-Tien Lin's talk.

Their figures are from "Cost-sensitive Multiclass Classification via Regression" (2013). In each
matrix the rows are the true class and the columns the decision.
"""

import pandas as pd

from cstext.costs import absolute, zero_one
from cstext.costs.builders import make_labelled_matrix

DIGITS = [1, 2, 3, 4]


def zip_codes() -> pd.DataFrame:
    """Return the cost matrix for a digit of a ZIP code, from 1 to 4: every mistake costs 1.

    Examples
    --------
    >>> zip_codes().loc[2].tolist()
    [1.0, 0.0, 1.0, 1.0]
    """
    return zero_one(DIGITS)


def cheques() -> pd.DataFrame:
    """Return the cost matrix for a digit on a cheque, from 1 to 4: the dollars misread.

    Examples
    --------
    >>> cheques().loc[2].tolist()
    [1.0, 0.0, 1.0, 2.0]
    """
    return absolute(DIGITS)


def h1n1() -> pd.DataFrame:
    """Return the cost to society of each diagnosis of a patient who may have H1N1 influenza.

    Examples
    --------
    >>> h1n1().loc["H1N1"].to_dict()
    {'H1N1': 0, 'cold': 1000, 'healthy': 100000}
    """
    rows = [[0, 1000, 100000], [100, 0, 3000], [100, 30, 0]]
    return make_labelled_matrix(rows, ["H1N1", "cold", "healthy"])


def films() -> pd.DataFrame:
    """Return two customers' cost vectors for the genre given to one film, a romance.

    Both rows have the same true class, so this is a table for ``costs=``, not a cost matrix.
    The first customer hates horror and the second likes it. The talk calls that genre "terror".

    Examples
    --------
    >>> films()["horror"].to_dict()
    {'customer 1': 100, 'customer 2': 3}
    """
    return pd.DataFrame(
        [[0, 5, 100], [0, 5, 3]],
        index=["customer 1", "customer 2"],
        columns=pd.Index(["romance", "fiction", "horror"], name="decision"),
    )
