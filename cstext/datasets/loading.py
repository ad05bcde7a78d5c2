"""Read a data set by name."""

from importlib.resources import files

import pandas as pd
from sklearn.datasets import load_digits, load_iris, load_wine

from cstext.datasets.catalogue import CATALOGUE
from cstext.datasets.dataset import Dataset
from cstext.datasets.real_costs import COST_VARIANTS, add_no_costs

SKLEARN_LOADERS = {"digits": load_digits, "iris": load_iris, "wine": load_wine}


def names() -> list[str]:
    """Return the names that :func:`load` accepts, sorted.

    Examples
    --------
    >>> from cstext import datasets
    >>> datasets.names()[:3]
    ['adult', 'bank_marketing', 'digits']
    """
    return sorted(CATALOGUE)


def load(name: str, *, variant: str | None = None) -> Dataset:
    """Load a bundled data set with its credit, and its costs if it has any.

    Parameters
    ----------
    name : str
        One of :func:`names`.
    variant : str, optional
        For ``"german"``, ``"by_amount"`` gives costs in proportion to each loan. For
        ``"bank_marketing"``, ``"full"`` gives every row and column, without costs.

    Returns
    -------
    Dataset
        A fresh copy. Its ``cost_note`` says whether the costs came with the data or are a
        modelling choice.

    Examples
    --------
    >>> from cstext import datasets
    >>> jobs = datasets.load("hpc_jobs")
    >>> jobs.data.shape
    (4331, 7)
    >>> jobs.cost_matrix.loc["L"].to_dict()
    {'VF': 10, 'F': 5, 'M': 1, 'L': 0}
    >>> datasets.load("german", variant="by_amount")
    <Dataset german: 1000 rows, 20 features, 2 classes, with costs>
    """
    if name not in names():
        raise ValueError(f"Unknown data set {name!r}. The names are: {', '.join(names())}.")
    variants = COST_VARIANTS.get(name, {None: add_no_costs})
    if variant not in list(variants):
        raise ValueError(f"{name!r} has no variant {variant!r}. Choose from {list(variants)}.")
    table = _read_table(name)
    dataset = Dataset(
        name=name,
        data=table.drop(columns="label"),
        target=table["label"],
        cost_matrix=None,
        costs=None,
        cost_note=None,
        description=CATALOGUE[name].description,
        credit=CATALOGUE[name].credit,
    )
    return variants[variant](dataset)


def _read_table(name: str) -> pd.DataFrame:
    if name in SKLEARN_LOADERS:
        bunch = SKLEARN_LOADERS[name](as_frame=True)
        return bunch.data.assign(label=bunch.target_names[bunch.target])
    with (files("cstext.datasets") / "data" / f"{name}.csv.gz").open("rb") as file:
        # Only "?" is missing: by default pandas would also blank out text such as "NA".
        table = pd.read_csv(file, compression="gzip", keep_default_na=False, na_values=["?"])
    text_columns = table.drop(columns="label").select_dtypes(exclude="number").columns
    return table.astype(dict.fromkeys(text_columns, "category"))
