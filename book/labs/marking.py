"""Run a lab's Otter tests on a submission's variables. This file runs in the student's kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np
from otter.test_files.exception_test import ExceptionTestFile

COST_VARIABLE = "held_out_cost"


class Question(ExceptionTestFile):
    """An Otter test whose failures give the error alone, with its quotes intact."""

    def _generate_error_message(self, excp: Exception, context: int = 0) -> str:
        return f"{type(excp).__name__}: {excp}"


class Answers(dict):
    """A submission's variables."""

    def get(self, name: str, default: object = None) -> object:
        """Raise NameError for a missing answer, for which Otter would pass None to the test."""
        if name not in self:
            raise NameError(f"{name} is not defined")
        return self[name]


def get_possible_marks(tests: dict[str, str]) -> dict[str, float]:
    """Return the maximum marks of each question."""
    return {name: ExceptionTestFile.from_string(test).possible for name, test in tests.items()}


def measures_cost(tests: dict[str, str]) -> bool:
    """Return whether the tests leave a cost among the variables."""
    return any(COST_VARIABLE in test for test in tests.values())


def mark_answers(tests: dict[str, str], variables: dict[str, Any]) -> dict[str, Any]:
    """Return each question's marks, why any were lost, and the cost if the tests measure one."""
    is_challenge = measures_cost(tests)  # It alone lets a function change its arguments.
    answers = Answers(
        (
            name,
            _forbid_argument_mutation(name, value)
            if callable(value) and not is_challenge
            else value,
        )
        for name, value in variables.items()
    )
    marks, notes = {}, []
    for name, source in tests.items():
        test = Question.from_string(source)
        test.run(answers)
        marks[name] = test.score
        failures = [result.message for result in test.test_case_results if not result.passed]
        if failures:
            error = " ".join(failures[0].splitlines()[1:])  # Otter first says that it failed.
            notes.append(f"{name}: {error[:200]}")
    return {
        "marks": marks,
        "notes": notes,
        "cost": answers[COST_VARIABLE] if is_challenge else None,
    }


def _forbid_argument_mutation(name: str, function: Callable) -> Callable:
    def call_and_check(*args: object, **kwargs: object) -> object:
        arrays = [(a, a.copy()) for a in (*args, *kwargs.values()) if isinstance(a, np.ndarray)]
        result = function(*args, **kwargs)
        assert all(np.array_equal(*pair) for pair in arrays), f"{name} changed an argument."
        return result

    return call_and_check
