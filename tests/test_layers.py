"""Imports point downward only, and the solvers know nothing of scikit-learn."""

import ast
from pathlib import Path

import pytest

import cstext

PACKAGE = Path(cstext.__file__).parent
LAYERS = [
    {"_numeric"},
    {"kernels", "costs", "losses", "codes"},
    {"bounds", "metrics", "minimizers", "datasets"},
    {"solvers"},
    {"base"},
    {"calibration"},
    {"svm"},
    {"reductions", "surrogates"},
    {"decision"},
    {"auto"},
    {"persistence"},
    {"experiments", "plotting"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]
# Imports inside a function: a default estimator, and the migration of an unpickled one.
UPWARD_IMPORTS = {("calibration/scores.py", "svm"), ("base/versioning.py", "persistence")}


def list_imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_imports_point_downward(path):
    relative_path = path.relative_to(PACKAGE)
    layer = relative_path.parts[0].removesuffix(".py")
    for name in list_imports(path):
        if name[0] == "cstext" and (relative_path.as_posix(), name[1]) not in UPWARD_IMPORTS:
            # Any other name from the package's root is an estimator.
            assert LEVEL.get(name[1], LEVEL["auto"]) <= LEVEL[layer], name
        if name[0] == "sklearn":
            assert layer not in ("_numeric", "kernels", "solvers") or name[-1] == "gen_batches"
            assert not any(part.startswith("_") for part in name), name
