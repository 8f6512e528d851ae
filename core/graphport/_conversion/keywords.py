"""The keywords of the library functions. At run time they are whatever plugins declare.

For editors and type checkers, `make docs` lists those of the bundled plugins in keywords.pyi.
"""

from typing import TypedDict


class LoadOptions(TypedDict, total=False):
    """The options of `load`."""


class OptimizeOptions(TypedDict, total=False):
    """The options of `optimize`."""


class SaveOptions(TypedDict, total=False):
    """The options of `save`."""


class ConvertOptions(LoadOptions, OptimizeOptions, SaveOptions, total=False):
    """The options of `convert`."""
