"""The format version that every saved model records."""

from typing import Any

#: Releases 0.1.0 and 0.2.0 recorded none, which is format 0. To change what a fitted model stores,
#: increment this and append to ``migration.FORMAT_CHANGES``.
FORMAT_VERSION = 1
VERSION_KEY = "_cstext_format_version"


class VersionedState:
    """Mixin that records `FORMAT_VERSION` when pickled, and migrates or raises when unpickled.

    It must precede scikit-learn's ``BaseEstimator`` among the bases.
    """

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {**state, VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = read_format_version(state)
        vars(self).update(state)
        vars(self).pop(VERSION_KEY, None)
        if version < FORMAT_VERSION:
            # The migration imports the estimators, which import this module.
            from cstext.persistence.migration import migrate_unpickled

            migrate_unpickled(self, version)


def read_format_version(state: dict[str, Any]) -> int:
    """Return the format version of a pickled `state`, and raise if it is above FORMAT_VERSION."""
    version: int = state.get(VERSION_KEY, 0)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"The model was saved in format {version} by a later release of cstext. This release "
            f"reads formats up to {FORMAT_VERSION}. Upgrade cstext."
        )
    return version
