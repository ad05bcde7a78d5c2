"""What the studies on the published benchmark share: its data sets, its runs and their files."""

import json
import platform
from pathlib import Path
from typing import Any

import pandas as pd

from cstext.costs import randomized_proportional
from cstext.experiments import compare
from cstext.experiments.store import get_versions

BOOK = Path(__file__).parents[1]
STORES = BOOK.parent / "_build" / "studies"

DATA = [
    "iris",
    "wine",
    "zoo",
    "glass",
    "vehicle",
    "vowel",
    "yeast",
    "segment",
    "dna",
    "satimage",
    "letter",
]
PROTOCOL = {"seed": 0, "runs": 20, "test_size": 0.25}


def run(data: str, chosen: dict[str, Any], runs: Any, **options: Any) -> pd.DataFrame:
    """Run some methods on one data set under the protocol."""
    protocol = {key: PROTOCOL[key] for key in ("seed", "test_size")}
    return compare(
        chosen, data, runs=runs, cost_matrix=randomized_proportional, **protocol, **options
    )


def read_results(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return stored results, and the settings and versions on their first line."""
    with path.open(encoding="utf-8") as file:
        header = json.loads(file.readline().removeprefix("# "))
        return pd.read_csv(file), header


def write_results(
    path: Path, results: pd.DataFrame, settings: dict[str, Any], **more_columns: Any
) -> None:
    """Store a row for each data set, method and run."""
    columns = "dataset method run n_classes n_train mean_cost error_rate fit_cpu predict_cpu"
    table = results[columns.split()].assign(**more_columns)
    table = table.round({"mean_cost": 3, "error_rate": 4, "fit_cpu": 3, "predict_cpu": 4})
    header = {"settings": settings, "versions": get_versions(), "python": platform.python_version()}
    text = f"# {json.dumps(header)}\n" + table.to_csv(index=False, lineterminator="\n")
    path.write_text(text, encoding="utf-8")
