"""Start-up times: the import, the first fit ever, and the first fit of a later process."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cstext
from benchmarks.harness import Row

SCRIPT = """
from time import perf_counter as now
import sklearn.svm
start = now()
import cstext
imported = now()
cstext.OSRSVM().fit([[0], [1], [2]], [0, 1, 2]).predict([[1]])
print(imported - start, now() - imported)
"""


def run_suite() -> Iterator[Row]:
    """Yield the rows."""
    for install in ("writable install", "read-only install"):
        with TemporaryDirectory() as directory:
            package = Path(directory) / "cstext"
            ignore_caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(Path(cstext.__file__).parent, package, ignore=ignore_caches)
            if install == "read-only install":
                # A file named __pycache__ prevents caching, even for an administrator.
                for module in list(package.rglob("__init__.py")):
                    (module.parent / "__pycache__").touch()
            first, *later = (_time_new_process(directory) for _ in range(4))
        yield Row("first fit ever", install, first[1])
        yield Row("first fit, later", install, min(times[1] for times in later))
        yield Row("import", f"{install}, beyond sklearn.svm", min(times[0] for times in later))


def _time_new_process(directory: str) -> list[float]:
    environment = {**os.environ, "XDG_CACHE_HOME": directory}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=directory, env=environment)
    return [float(field) for field in output.split()]
