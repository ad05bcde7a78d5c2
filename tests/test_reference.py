"""Every public module is in the API reference, and all that it lists has an example to run."""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import cstext

PAGES = "".join(
    path.read_text(encoding="utf-8") for path in Path(__file__).parents[1].glob("book/api/*.md")
)
MODULES = sorted(re.findall(r"automodule:: (\S+)", PAGES))
CLASSES = re.findall(r"autoclass:: (\S+)\.(\w+)", PAGES)
# Users reach these through the estimators that `cstext` exports.
INTERNAL = {"_numeric", "auto", "base", "decision", "persistence", "reductions", "surrogates"}


def get_public_members(name):
    module = import_module(name)
    defined_names = [
        key for key, value in vars(module).items() if getattr(value, "__module__", "") == name
    ]
    return {
        key: getattr(module, key)
        for key in getattr(module, "__all__", defined_names)
        if key[0] != "_"
    }


def test_every_public_module_has_a_page():
    names = {f"cstext.{each.name}" for each in pkgutil.iter_modules(cstext.__path__)}
    names -= {f"cstext.{name}" for name in INTERNAL}
    exported = [value for name in names for value in get_public_members(name).values()]
    names |= {value.__name__ for value in exported if inspect.ismodule(value)}
    assert names <= {*MODULES, *(module for module, _ in CLASSES)}


@pytest.mark.parametrize("name", MODULES + [module for module, _ in CLASSES])
def test_every_public_function_and_class_has_an_example(name):
    for key, value in get_public_members(name).items():
        if inspect.isclass(value) or inspect.isfunction(value):
            assert ">>>" in (value.__doc__ or ""), key


@pytest.mark.parametrize("name", MODULES + [module for module, _ in CLASSES])
def test_signatures_do_not_expand_array_like_alias(name):
    for key, value in get_public_members(name).items():
        if inspect.isclass(value) or inspect.isfunction(value):
            assert "_NestedSequence" not in str(inspect.signature(value)), key
