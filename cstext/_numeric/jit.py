"""The numba decorator for all of the package's inner loops, and its disk cache."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.types import Type
from numba.core.typing import Signature
from numba.extending import intrinsic


def jit_compile(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, keep the machine code on disk, and release the GIL while it runs.

    Sums are never reordered, so a result does not depend on how the work was batched.

    The function is recompiled when its file changes, or an option, or any function, intrinsic,
    constant or named tuple that it uses, whichever module defines that.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": {"contract"},
        "error_model": "numpy",
        "no_cfunc_wrapper": True,  # Nothing calls it from C, and it takes time to compile.
    }
    dispatcher: Any = numba.njit(**options)(function)
    # NUMBA_DISABLE_JIT returns the plain function. RuntimeError: no cache directory is writable.
    if isinstance(dispatcher, Dispatcher):
        with suppress(RuntimeError):
            dispatcher._cache = _DependencyCache(dispatcher)  # type: ignore[attr-defined]
    return dispatcher


class _DependencyCache(FunctionCache):
    """numba's disk cache, whose own key covers only the file that defines the function."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = dispatcher

    def _index_key(self, sig: object, codegen: object) -> tuple[object, str]:
        # Computed at the first call: every global is defined by then, and the import stays fast.
        dependencies = self._dispatcher, sig, numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
        digest = hashlib.sha256(repr(_describe_dependency(dependencies, set())).encode())
        return super()._index_key(sig, codegen), digest.hexdigest()


def _describe_dependency(value: Any, visited: set[FunctionType]) -> object:
    """Return what numba compiles in from `value`, with a repr that is equal in every process.

    It reads the loaded objects, since a source file can change after it has been imported.
    """
    parts: Iterable[object]
    match value:
        case Dispatcher():
            parts = value.targetoptions, value.py_func
        case FunctionType() if _is_in_package(value.__module__) and value not in visited:
            visited.add(value)
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = value.__code__, value.__defaults__, closure, _find_globals(value)
        case CodeType():
            parts = value.co_code, value.co_consts, value.co_names, value.co_varnames
        case ModuleType():
            parts = value.__name__, getattr(value, "__version__", None)
        case np.ndarray():
            parts = str(value.dtype), value.shape, value.tobytes()
        case dict():
            parts = sorted(value.items())
        case set() | frozenset():
            parts = sorted(value, key=repr)
        case tuple() | list():
            parts = *getattr(value, "_fields", ()), *value
        case numba.types.BaseTuple():
            parts = *getattr(value, "fields", ()), *value.types  # type: ignore[attr-defined]
        case _ if hasattr(value, "_defn"):  # An intrinsic.
            parts = (value._defn,)
        case _ if hasattr(value, "__qualname__"):  # The repr of a function holds its address.
            parts = value.__qualname__, getattr(value, "_fields", ())
        case _:
            return repr(value)
    return [_describe_dependency(part, visited) for part in parts]


def _find_globals(function: FunctionType) -> dict[str, object]:
    """Return the globals that `function` reads, including attributes of the package's modules."""
    names = {name for code in iterate_code(function.__code__) for name in code.co_names}
    found, modules = {}, [function.__module__]
    for module in modules:
        namespace = vars(sys.modules[module])
        for name in names & namespace.keys():
            value = found[f"{module}.{name}"] = namespace[name]
            imported = value.__name__ if isinstance(value, ModuleType) else module
            if _is_in_package(imported) and imported not in modules:
                modules.append(imported)
    return found


def iterate_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and every code object that is nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_code(constant)


def _is_in_package(module: str) -> bool:
    return module.partition(".")[0] == "cstext"


@contextmanager
def unwrap_interrupts() -> Iterator[None]:
    """Unwrap a Ctrl-C that arrives in compiled code, which numba reports as a SystemError.

    A search would take that for one failed fit, and continue with the next.
    """
    try:
        yield
    except SystemError as error:
        cause: BaseException = error
        while isinstance(cause, SystemError) and cause.__cause__ is not None:
            cause = cause.__cause__
        raise cause from None


@intrinsic
def _emit_prefetch(
    typing_context: object, array: Type, index: Type
) -> tuple[Signature, Callable[..., None]]:
    """Return the signature and the code generator of LLVM's prefetch instruction."""

    def generate_code(
        context: Any, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]
    ) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        byte_pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), byte_pointer)
        function_type = ir.FunctionType(ir.VoidType(), [byte_pointer, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], function_type)
        builder.call(hint, [address, flag(0), flag(2), flag(1)])  # Read, L2 cache, data.

    return numba.void(array, index), generate_code


#: ``prefetch(array, index)`` starts loading ``array.flat[index]`` into the CPU cache. It changes no
#: result, so the interpreter, which cannot run an intrinsic, skips it.
prefetch: Callable[..., None] = (
    (lambda array, index: None) if numba.config.DISABLE_JIT else _emit_prefetch  # type: ignore[attr-defined, assignment]
)
