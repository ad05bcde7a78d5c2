"""Finished runs on disk, so that an interrupted comparison can resume.

A store is a directory with one file for each data set, method and run, ``<key>.json``::

    {"format": 1, "settings": {...}, "label": {...}, "result": {...}}

`settings` holds the digests of the data, the draw and the method, and the versions of the
packages. The key is the SHA-256 of the format and the settings. `label` holds the names and sizes
of the run when it was stored. `result` holds the measures, an infinite one as the string "inf",
and the `chosen` parameters.
"""

import hashlib
import json
import os
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from cstext.experiments.measurement import MEASURES

FORMAT_VERSION = 1


def get_versions() -> dict[str, str]:
    """Return the versions of the packages on which every result depends."""
    return {name: version(name) for name in ("cstext", "numba", "numpy", "scikit-learn", "scipy")}


class ResultStore:
    """A directory of results, each keyed by the settings that produced it."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory).expanduser()
        if self.directory.is_file():
            raise ValueError(f"store must be a directory, got the file {str(directory)!r}.")
        self.directory.mkdir(parents=True, exist_ok=True)

    def read(self, settings: dict[str, Any]) -> dict[str, Any] | None:
        """Return the result for exactly these `settings`, or None if it is missing or corrupt."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            record = json.loads(self._get_path(settings).read_text(encoding="utf-8"))
            if record["format"] == FORMAT_VERSION and record["settings"] == settings:
                return _parse_result(record)
        return None

    def write(
        self, settings: dict[str, Any], label: dict[str, Any], result: dict[str, Any]
    ) -> None:
        """Write `result` atomically, so that a killed process leaves no partial record."""
        non_finite = {name: str(result[name]) for name in MEASURES if not np.isfinite(result[name])}
        record = {
            "format": FORMAT_VERSION,
            "settings": settings,
            "label": label,
            "result": result | non_finite,
        }
        temporary_path = self.directory / f".{uuid4().hex}.tmp"
        with temporary_path.open("w", encoding="utf-8") as file:
            json.dump(record, file, allow_nan=False)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(self._get_path(settings))

    def _get_path(self, settings: dict[str, Any]) -> Path:
        key = hashlib.sha256(
            json.dumps([FORMAT_VERSION, settings], sort_keys=True).encode()
        ).hexdigest()
        return self.directory / f"{key}.json"


def read_store(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Return every result in a store, whichever release made it, without running anything.

    :func:`compare` reuses only what the installed versions made, and leaves the rest in place.

    Returns
    -------
    DataFrame
        The columns of :func:`compare`, and the version of each package, such as
        `cstext_version`. A method that was run again with other settings or versions has a row
        for each time: choose among them before you summarise.

    Examples
    --------
    >>> import tempfile
    >>> from cstext import OSRSVM
    >>> from cstext.experiments import compare
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = compare({"OSR": OSRSVM()}, "iris", runs=2, store=directory, progress=False)
    ...     read_store(directory)[["dataset", "method", "run"]]
      dataset method  run
    0    iris    OSR    0
    1    iris    OSR    1
    """
    rows = []
    for path in sorted(Path(folder).expanduser().glob("*.json")):
        try:
            record = json.loads(path.read_text(encoding="utf-8"))
            if record["format"] != FORMAT_VERSION:
                raise ValueError(f"It has format {record['format']}, from a later release.")
            versions = {f"{name}_version": v for name, v in record["settings"]["versions"].items()}
            rows.append(record["label"] | _parse_result(record) | versions)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not a result record. {error}") from error
    if not rows:
        raise ValueError(f"There are no stored results in {folder}.")
    return pd.DataFrame(rows).sort_values(["dataset", "method", "run"], ignore_index=True)


def _parse_result(record: dict[str, Any]) -> dict[str, Any]:
    result = record["result"]
    return {name: float(result[name]) for name in MEASURES} | {"chosen": result["chosen"]}
