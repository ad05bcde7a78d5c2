"""The disk cache of compiled code tracks every dependency, in a copy of the package."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from cstext._numeric import jit

SOURCES = {
    "__init__.py": "",
    "constants.py": "BASE = 1\nATTRIBUTE = 1\nUNUSED = 1\n",
    "helpers.py": """
from typing import NamedTuple
import numpy as np
from cstext._numeric.jit import jit_compile
from cstext.constants import BASE

DERIVED = 10 * BASE
TABLE = np.array([5.0, 6.0])

class Pair(NamedTuple):
    first: int; second: int

@jit_compile
def add_offset(x):
    return x + 100

@jit_compile
def call_add_offset(x):
    return add_offset(x)
""",
    "loops.py": """
import cstext.constants
from cstext._numeric.jit import jit_compile, prefetch
from cstext.helpers import DERIVED, TABLE, call_add_offset

@jit_compile
def constant(): return DERIVED
@jit_compile
def attribute(): return cstext.constants.ATTRIBUTE
@jit_compile
def array(): return TABLE[1]
@jit_compile
def callee(): return call_add_offset(1)
@jit_compile
def field(pair): return pair.first
@jit_compile
def intrinsic(values): prefetch(values, 0)
@jit_compile
def independent(): return 0
""",
}
SCRIPT = """
import json
from cstext import helpers, loops
arguments = {"field": [helpers.Pair(first=1, second=2)], "intrinsic": [helpers.TABLE]}
names = "constant attribute array callee field intrinsic independent".split()
results = {name: getattr(loops, name)(*arguments.get(name, [])) for name in names}
print(json.dumps([results, [name for name in names if getattr(loops, name).stats.cache_misses]]))
"""


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "cstext"
    (directory / "_numeric").mkdir(parents=True)
    shutil.copy(jit.__file__, directory / "_numeric")
    for name, source in SOURCES.items():
        (directory / name).write_text(source, encoding="utf-8")
    return directory


def run_loops(package):
    """Return the result of each function in a new process, and the names of those it compiled."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    environment.pop("PYTHONHASHSEED", None)
    command = [sys.executable, "-B", "-c", SCRIPT]
    return json.loads(subprocess.check_output(command, cwd=package.parent, env=environment))


def replace_text(path, old, new):
    source = path.read_text(encoding="utf-8")
    assert old in source
    path.write_text(source.replace(old, new), encoding="utf-8")


def test_function_is_recompiled_exactly_when_a_dependency_changes(package):
    results, recompiled = run_loops(package)
    assert recompiled == list(results)

    replace_text(package / "constants.py", "UNUSED = 1", "UNUSED = 2")
    assert run_loops(package) == [results, []]

    replace_text(package / "constants.py", "BASE = 1\nATTRIBUTE = 1", "BASE = 2\nATTRIBUTE = 3")
    replace_text(package / "helpers.py", "x + 100", "x + 200")
    replace_text(package / "helpers.py", "6.0", "7.0")
    replace_text(package / "helpers.py", "first: int; second: int", "second: int; first: int")
    replace_text(package / "_numeric/jit.py", "flag(2)", "flag(3)")
    expected = results | {"constant": 20, "attribute": 3, "array": 7, "callee": 201, "field": 1}
    assert run_loops(package) == [expected, [name for name in results if name != "independent"]]

    replace_text(package / "_numeric/jit.py", '"error_model": "numpy"', '"error_model": "python"')
    assert run_loops(package) == [expected, list(results)]
