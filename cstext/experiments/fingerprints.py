"""Digests of data and estimators that are the same in every process.

A repr truncates long arrays and contains addresses. A pickle depends on object identity, and refers
to a function by name only, so it would not detect an edit to a user's kernel.
"""

import copyreg
import hashlib
import sys
from collections.abc import Iterable, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.base import BaseEstimator

from cstext._numeric import iterate_code
from cstext.experiments.imports import digest_imports, is_installed


def compute_method_fingerprint(method: BaseEstimator) -> str:
    """Return the fingerprint of `method`, including the user's modules that it imports."""
    visited: list[object] = []
    digest = compute_fingerprint(method, visited=visited)
    functions = [
        each
        for each in visited
        if isinstance(each, FunctionType)
        and not _is_module_installed(each.__globals__.get("__name__", ""))
    ]
    imports = digest_imports(functions, {each for each in visited if isinstance(each, str)})
    return compute_fingerprint((digest, imports)) if imports else digest


def compute_fingerprint(
    obj: object, ancestor_ids: tuple[int, ...] = (), visited: list[object] | None = None
) -> str:
    """Return a digest of everything about `obj` that can change a result.

    Installed code is identified by name and version, and the user's functions and classes by their
    bytecode and the values that they reference. Every object read is appended to `visited`.

    Examples
    --------
    >>> compute_fingerprint(lambda x: x + 1) == compute_fingerprint(lambda x: x + 2)
    False
    """
    if id(obj) in ancestor_ids:
        return f"cycle {ancestor_ids.index(id(obj))}"
    if visited is not None:
        visited.append(obj)
    digest = hashlib.sha256(type(obj).__name__.encode())
    if isinstance(obj, bytes):
        digest.update(obj)
    elif obj is None or isinstance(obj, str | int | float | complex):
        digest.update(repr(obj).encode())
    else:
        parts = [
            compute_fingerprint(part, (*ancestor_ids, id(obj)), visited)
            for part in _get_contents(obj)
        ]
        is_unordered = isinstance(obj, set | frozenset | Mapping)
        digest.update(" ".join(sorted(parts) if is_unordered else parts).encode())
    return digest.hexdigest()


def _get_contents(obj: Any) -> Iterable[object]:
    if isinstance(obj, Mapping):
        return obj.items()
    if isinstance(obj, list | tuple | set | frozenset):
        return obj
    if isinstance(obj, np.ndarray):
        values = obj.ravel().tolist() if obj.dtype.hasobject else obj.tobytes()
        return str(obj.dtype), obj.shape, values
    if isinstance(obj, pd.DataFrame):
        return obj.index, list(obj.items())
    if isinstance(obj, pd.Series | pd.Index):
        if isinstance(obj.dtype, pd.CategoricalDtype):
            return obj.dtype.categories, obj.dtype.ordered, obj.array.codes
        return str(obj.dtype), obj.to_numpy()
    if sparse.issparse(obj):
        rows = obj.tocsr()
        return rows.shape, rows.indptr, rows.indices, rows.data
    if isinstance(obj, stats.rv_continuous | stats.rv_discrete):
        # It holds NumPy's global generator, which a seeded search never uses.
        state = obj.__getstate__().items()
        return type(obj), {name: value for name, value in state if "random_state" not in name}
    return _get_code_contents(obj)


def _get_code_contents(obj: Any) -> Iterable[object]:
    if isinstance(obj, ModuleType):
        return obj.__name__, _get_package_version(obj.__name__)
    if isinstance(obj, CodeType):
        return obj.co_code, obj.co_consts, obj.co_names, obj.co_varnames
    if isinstance(obj, property):
        return obj.fget, obj.fset
    if isinstance(obj, FunctionType):
        closure = [cell.cell_contents for cell in obj.__closure__ or ()]
        module = obj.__globals__.get("__name__", "")
        if _is_module_installed(
            module
        ):  # Lambdas share one name: their bytecode distinguishes them.
            return module, obj.__qualname__, _get_package_version(module), obj.__code__, closure
        return (
            obj.__code__,
            obj.__defaults__,
            obj.__kwdefaults__,
            closure,
            _find_referenced_globals(obj),
        )
    if isinstance(obj, type):
        if _is_module_installed(obj.__module__):
            return obj.__module__, obj.__qualname__, _get_package_version(obj.__module__)
        members = {
            name: member for name, member in vars(obj).items() if _is_user_defined(name, member)
        }
        return obj.__qualname__, obj.__bases__, members
    if hasattr(obj, "__wrapped__"):  # Static methods, and cached or compiled functions.
        return type(obj), obj.__wrapped__
    try:
        reducer = copyreg.dispatch_table.get(type(obj))  # For ufuncs and regular expressions.
        reduced = reducer(obj) if reducer else obj.__reduce_ex__(4)
    except TypeError as error:
        raise ValueError(
            f"store cannot be used: a method depends on a {type(obj).__name__}, "
            "which cannot be pickled and so has no fingerprint."
        ) from error
    if isinstance(reduced, str):  # A compiled function, identified by name only.
        return getattr(obj, "__module__", None), reduced
    return *reduced[:3], [list(items or ()) for items in reduced[3:5]]


def _is_user_defined(name: str, member: object) -> bool:
    """Return whether the class body defines `member`, as opposed to Python or scikit-learn."""
    if name.startswith(("__", "_abc_")):
        return isinstance(member, FunctionType)
    return not (name.startswith("set_") and name.endswith("_request"))


def _find_referenced_globals(function: FunctionType) -> dict[str, object]:
    """Find the global values that a function reads, also those in the user's other modules."""
    names = {name for code in iterate_code(function.__code__) for name in code.co_names}
    referenced = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    pending, expanded = sorted(referenced.items()), set()
    for alias, module in pending:
        if isinstance(module, ModuleType) and not (
            _is_module_installed(module.__name__) or module in expanded
        ):
            expanded.add(module)
            members = {
                f"{alias}.{name}": vars(module)[name] for name in names & vars(module).keys()
            }
            referenced |= members
            pending += sorted(members.items())
    return referenced


def _is_module_installed(module: str) -> bool:
    return is_installed(module, getattr(sys.modules.get(module), "__file__", None) or "")


def _get_package_version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
