"""Run the suites, print each row, and store them for the book.

python -m benchmarks [SUITE ...]
"""

import argparse
import json
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import cpuinfo
import pandas as pd
from threadpoolctl import threadpool_limits

RESULTS_PATH = Path(__file__).parents[1] / "book" / "results" / "speed.csv"
SUITES = ["kernel", "selection", "reductions", "others", "linear", "surrogates", "scale", "startup"]
PACKAGES = "cstext numba numpy scikit-learn scikit-learn-intelex costsensitive rehline empulse"


def main() -> None:
    """Measure with one BLAS thread, so that a case has only the cores that it asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=", ".join(SUITES))
    suite_names = parser.parse_args().suites
    for name in suite_names:
        suite, rows = import_module(f"benchmarks.{name}"), []
        with threadpool_limits(1):
            for row in suite.run_suite():
                line = f"{row.work:22} {row.case:46} {row.ours:9.4f} {row.unit}"
                if row.peer:
                    line += f" {row.theirs / row.ours:7.2f}x {row.peer}, agree {row.agreement:.4f}"
                print(line, flush=True)
                rows.append({"suite": name, **row._asdict()})
        store_rows(name, pd.DataFrame(rows))


def store_rows(suite: str, rows: pd.DataFrame) -> None:
    """Replace a suite's rows. Those of other suites stay if they are from the same set-up."""
    setup = {
        "processor": cpuinfo.get_cpu_info()["brand_raw"],
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "versions": {name: version(name) for name in PACKAGES.split()},
    }
    header = f"# {json.dumps(setup)}\n"
    if RESULTS_PATH.exists() and RESULTS_PATH.read_text(encoding="utf-8").startswith(header):
        stored = pd.read_csv(RESULTS_PATH, skiprows=1)
        rows = pd.concat([stored[stored["suite"] != suite], rows])
    table = rows.to_csv(index=False, float_format="%.4g", lineterminator="\n")
    RESULTS_PATH.write_text(header + table, encoding="utf-8")


if __name__ == "__main__":
    main()
