"""scikit-learn's own checks, over every public estimator."""

import inspect
import re
from importlib import import_module
from pkgutil import iter_modules

from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import check_estimator

import cstext
from cstext.reductions.least_squares import LeastSquares
from tests.contract.cases import (
    ESTIMATORS,
    make_estimator,
    parametrize_classes,
    parametrize_classifiers,
)


def test_contract_covers_every_exported_estimator():
    modules = [import_module(f"cstext.{each.name}") for each in iter_modules(cstext.__path__)]
    modules.remove(cstext.base)  # It exports only base classes, which cannot be fitted.
    public = [
        getattr(module, name) for module in modules for name in vars(module).get("__all__", [])
    ]
    found = {each for each in public if isinstance(each, type) and issubclass(each, BaseEstimator)}
    assert set() < found <= set(ESTIMATORS)


@parametrize_classes([*ESTIMATORS, LeastSquares])
def test_check_estimator(cls):
    check_estimator(make_estimator(cls), on_skip=None)


@parametrize_classifiers()
def test_every_argument_has_a_default_and_one_is_the_matrix(cls):
    parameters = inspect.signature(cls).parameters
    assert parameters["cost_matrix"].default is None
    assert all(each.default is not each.empty for each in parameters.values())


@parametrize_classes(ESTIMATORS)
def test_docstring_links_to_an_existing_chapter(cls, pytestconfig):
    [chapter] = re.findall(r"Derived in :doc:`/(book/chapters/\w+)`", cls.__doc__)
    assert (pytestconfig.rootpath / f"{chapter}.ipynb").exists()
