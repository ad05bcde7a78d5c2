"""Digests of the user's modules that a method imports when it runs.

Such a module is not among a function's globals, and may not be loaded yet. It is located and read
as source, because importing it could run code that the method never runs.
"""

import ast
import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from inspect import isfunction
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from cstext._numeric import iterate_code

_DYNAMIC_IMPORTERS = {
    "__import__",
    "import_module",
    "resolve_name",
    "run_module",
    "run_path",
    "spec_from_file_location",
}


def digest_imports(functions: Iterable[FunctionType], strings: set[str]) -> list[str]:
    """Return a digest of each user source file that `functions` import, directly or transitively.

    `strings` are those that the method holds: a dynamic import may name its module with any one.
    """
    digests: dict[Path, str] = {}
    pending = [
        (function.__code__, function.__globals__.get("__package__"), function.__globals__)
        for function in functions
    ]
    for code, package, namespace in pending:
        for name, path in _find_imported_files(code, package or "", namespace, strings):
            if path in digests:
                continue
            source, differences = path.read_bytes(), []
            with suppress(SyntaxError, ValueError):  # The import itself reports it, if it runs.
                tree = ast.parse(source)
                module_code = compile(tree, path, "exec", dont_inherit=True)
                parent = name if path.stem == "__init__" else name.rpartition(".")[0]
                pending.append((module_code, parent, {}))
                if name in sys.modules:
                    differences = sorted(_find_differences(sys.modules[name], tree, module_code))
            digests[path] = hashlib.sha256(repr((name, source, differences)).encode()).hexdigest()
    return sorted(digests.values())


def is_installed(module: str, path: str) -> bool:
    """Return whether the `module` at `path` belongs to a library, as opposed to the user's code."""
    package = module.partition(".")[0]
    in_library = "site-packages" in path or "dist-packages" in path
    return in_library or package == "cstext" or package in sys.stdlib_module_names


def _find_imported_files(
    code: CodeType, package: str, namespace: dict[str, object], strings: set[str]
) -> Iterator[tuple[str, Path]]:
    code_objects = list(iterate_code(code))
    names = {name for each in code_objects for name in each.co_names}
    strings = strings | {
        each for inner in code_objects for each in inner.co_consts if type(each) is str
    }
    # Code that references sys.path may extend it before it imports.
    directories = (
        [Path(code.co_filename).parent, *map(Path, sorted(strings))]
        if {"sys", "path"} <= names
        else []
    )
    for name, submodules in _iterate_import_statements(code_objects):
        yield from _locate_module(name, package, directories, submodules)
    aliased = {each.__name__ for each in map(namespace.get, names) if isfunction(each)}
    if _DYNAMIC_IMPORTERS.isdisjoint(names | aliased):
        return
    for text in sorted(strings):
        if text.endswith(".py"):
            paths = (directory / text for directory in (Path(), Path(code.co_filename).parent))
            yield from ((path.stem, path.resolve()) for path in paths if path.is_file())
        elif all(part.isidentifier() for part in text.strip(".").split(".")):
            # The string may be the prefix of a computed name, such as f"plugins.{name}".
            yield from _locate_module(text.rstrip("."), package, directories, ("*",))


def _iterate_import_statements(
    code_objects: list[CodeType],
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the module of each import statement, with its leading dots, and its from-list."""
    for code in code_objects:
        instructions = [
            each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"
        ]
        for index, instruction in enumerate(instructions):
            if instruction.opname == "IMPORT_NAME":
                level, from_list = (each.argval for each in instructions[index - 2 : index])
                yield "." * level + instruction.argval, from_list or ()


def _locate_module(
    name: str, package: str, directories: list[Path], submodules: Iterable[str]
) -> Iterator[tuple[str, Path]]:
    """Yield the user's source files of module `name`, its parent packages and its `submodules`."""
    try:
        top_level, *parts = resolve_name(name, package).split(".")
        spec = find_spec(top_level)
    except ImportError, ValueError:  # A relative import without a package, or __main__.
        return
    if spec is not None:
        locations = spec.submodule_search_locations or [spec.origin or ""]
        if any(is_installed(top_level, location) for location in locations):
            return
        stems = [Path(location.removesuffix(".py")) for location in locations]
    else:
        stems = [directory / top_level for directory in directories]
    for stem in stems:
        leaf = stem.joinpath(*parts)
        candidates = [stem.joinpath(*parts[:count]) for count in range(len(parts) + 1)]
        for submodule in submodules:
            children = leaf.glob("*") if submodule == "*" else [leaf / submodule]
            candidates += [child.with_suffix("") for child in children]
        for candidate in candidates:
            for path in (candidate / "__init__.py", Path(f"{candidate}.py")):
                if path.is_file():
                    yield ".".join((top_level, *candidate.relative_to(stem).parts)), path.resolve()


def _find_differences(module: ModuleType, tree: ast.Module, code: CodeType) -> Iterator[str]:
    """Yield the functions and literal constants in which a loaded module differs from its source.

    After an edit without a reload, the old code runs. Its result must not be stored under the key
    of the new source.
    """
    members = list(vars(module).values())
    members += [each for cls in members if isinstance(cls, type) for each in vars(cls).values()]
    current = set(iterate_code(code))
    for function in filter(isfunction, members):
        is_own = function.__code__.co_filename == getattr(module, "__file__", None)
        if is_own and function.__code__ not in current:
            yield function.__qualname__
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                with suppress(ValueError, TypeError):
                    literal = ast.literal_eval(value or "")
                    # None and empty containers are placeholders that the module fills as it runs.
                    if (literal or literal == 0) and literal != vars(module).get(name):
                        yield f"{name} = {vars(module).get(name)!r}"
