"""The entry point."""

from graphport import Option, Pass, hookimpl, modules_of, passes_in
from graphport_transforms.compression import FP16
from graphport_transforms.interface.options import OPTIONS


@hookimpl
def graphport_passes() -> list[Pass]:
    return passes_in(*modules_of("graphport_transforms"))


@hookimpl
def graphport_options() -> list[Option]:
    return [*OPTIONS, FP16]
