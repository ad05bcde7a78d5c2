"""Reading the pickle and joblib files of every release."""

import bz2
import copyreg
import gzip
import io
import lzma
import os
import pickle
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

import sklearn
from joblib.numpy_pickle import NumpyUnpickler

from cstext.base import (
    FORMAT_VERSION,
    VERSION_KEY,
    VersionedState,
    read_format_version,
)
from cstext.persistence.migration import (
    is_inside_default_model,
    is_single_class_dummy,
    migrate,
    resolve_name,
)

_SCIKIT_LEARN_PACKAGES = {"sklearn", "_loss"}  # One of its Cython modules names itself _loss.
_RECONSTRUCTOR = vars(copyreg)["_reconstructor"]  # Creates instances in protocols 0 and 1.


_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x78": zlib.decompress,
    b"\x1f\x8b": gzip.decompress,
    b"BZh": lambda content: bz2.BZ2File(io.BytesIO(content)).read(),
    b"\xfd7zXZ": lzma.decompress,
    b"\x5d\x00": lzma.decompress,
    # lz4 is an optional dependency of joblib.
    b"\x04\x22\x4d\x18": lambda content: import_module("lz4.frame").decompress(content),
}


def load_model(path: str | os.PathLike[str] | BinaryIO) -> Any:
    """Load a model that this or any earlier release saved with ``pickle`` or ``joblib``.

    The model gives the outputs that it gave when it was saved, whichever scikit-learn is installed.
    Only an estimator that you passed in, or saved beside the model, follows the rules of its own
    library, which may warn about another version or fail to read it.

    Like ``pickle.load``, this can execute any code: load only files that you trust.

    Parameters
    ----------
    path : path or binary file
        It may be compressed, and may hold models inside a pipeline, a search or a container.

    Raises
    ------
    ValueError
        If a later release saved the file, or if it is not a complete pickle.

    Examples
    --------
    >>> from cstext import MinimumRiskClassifier
    >>> model = MinimumRiskClassifier().fit([[0], [1]], ["ok", "fraud"])
    >>> load_model(io.BytesIO(pickle.dumps(model))).predict([[1]]).tolist()
    ['fraud']
    """
    if not isinstance(path, str | os.PathLike) and not hasattr(path, "read"):
        raise TypeError(f"path must be a path or a binary file, got {type(path).__name__}.")
    content = Path(path).read_bytes() if isinstance(path, str | os.PathLike) else path.read()
    try:
        for signature, decompress in _DECOMPRESSORS.items():
            if content.startswith(signature):
                content = decompress(content)
                break
        if not content.endswith(pickle.STOP):
            raise EOFError("The STOP opcode is missing")
        unpickler = _MigratingUnpickler(io.BytesIO(content))
        model = unpickler.load()
    except (pickle.UnpicklingError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{path} is not a complete pickle or joblib file: {error!r}.") from error
    migrate(unpickler.instances, unpickler.version)
    return model


class _Stub:
    """The pickled attributes of a scikit-learn object, none of whose code has run."""

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):  # Other states belong to Cython's loss functions.
            vars(self).update(state)


class _MigratingUnpickler(NumpyUnpickler):
    """joblib's unpickler, which also reads plain pickles, with three additions.

    It follows moved names, collects our own `instances` and their format `version`, and reads as
    a `_Stub` each scikit-learn object that our defaults fitted. A pickle names a class only once,
    and the user's objects may share it, so that choice is made for each instance.
    """

    def __init__(self, file: BinaryIO) -> None:
        super().__init__("", file, ensure_native_byte_order=True)
        self.instances: list[object] = []
        self.version = 0
        self._owners: list[object] = []  # Our objects whose state is not yet set, outermost first.
        self._scikit_learn_globals: dict[int, object] = {}

    def find_class(self, module: str, name: str) -> Any:
        """Return the class or function that a pickled name now refers to."""
        package = module.partition(".")[0]
        try:
            with _explain_library_error(module):
                resolved = super().find_class(*resolve_name(module, name))
        except (ImportError, AttributeError) as error:
            if package == "cstext":
                raise ValueError(
                    f"The file refers to {module}.{name}, which this release of cstext does not "
                    "have, so a later release saved it. Upgrade cstext."
                ) from error
            if package not in _SCIKIT_LEARN_PACKAGES or not is_inside_default_model(self._owners):
                raise
            resolved = _make_missing_class(name, error)
        if package in _SCIKIT_LEARN_PACKAGES:
            self._scikit_learn_globals[id(resolved)] = resolved
        return resolved

    def _create_object(self, load: Callable[[], None]) -> None:
        """Run `load` on the stack's last callable and arguments, or replace them by a stub."""
        cls, arguments = self.stack[-2:]
        if cls is _RECONSTRUCTOR:
            cls = arguments[0]
        if id(cls) in self._scikit_learn_globals and is_inside_default_model(self._owners):
            self.stack[-2:] = [_Stub()]
            return
        with _explain_library_error(getattr(cls, "__module__", None) or ""):
            load()
        if _is_own_instance(self.stack[-1]):
            self._owners.append(self.stack[-1])

    def _load_reduce(self) -> None:
        self._create_object(super().load_reduce)

    def _load_newobj(self) -> None:
        self._create_object(super().load_newobj)

    def _load_build(self) -> None:
        instance, state = self.stack[-2:]
        if _is_own_instance(instance):
            self.instances.append(instance)
            while self._owners and self._owners.pop() is not instance:
                pass  # An object without attributes gets no state.
            if isinstance(instance, VersionedState) and isinstance(state, dict):
                self.version = max(self.version, read_format_version(state))
                self.stack[-1] = {**state, VERSION_KEY: FORMAT_VERSION}  # It is migrated later.
        elif is_single_class_dummy(self._owners, instance, state):
            self.stack[-1] = {**state, "_sklearn_version": sklearn.__version__}  # Avoids a warning.
        with _explain_library_error(type(instance).__module__):
            super().load_build()

    dispatch: ClassVar = NumpyUnpickler.dispatch | {
        pickle.REDUCE[0]: _load_reduce,
        pickle.NEWOBJ[0]: _load_newobj,
        pickle.BUILD[0]: _load_build,
    }


@contextmanager
def _explain_library_error(module: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if module.partition(".")[0] in _SCIKIT_LEARN_PACKAGES:
            error.add_note(
                f"The file holds an object of {module} that you passed in or saved beside the "
                "model. cstext cannot migrate it: load it with the version of scikit-learn that "
                "saved it, or fit it again."
            )
        raise


def _is_own_instance(instance: object) -> bool:
    """Return whether `instance` has attributes, and a class of this package or derived from one."""
    modules = (cls.__module__ for cls in type(instance).__mro__)
    is_own = any(module.startswith("cstext.") for module in modules)
    return is_own and hasattr(instance, "__dict__") and not isinstance(instance, _Stub)


def _make_missing_class(name: str, error: Exception) -> type:
    """Return a class that a stub can refer to, and that raises `error` if it is instantiated."""

    def raise_error(*arguments: object) -> None:
        raise error

    return type(name, (), {"__new__": raise_error})
