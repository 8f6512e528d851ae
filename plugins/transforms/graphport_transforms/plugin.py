"""The entry point."""

from graphport import Option, Pass, hookimpl, modules_of, passes_in
from graphport_transforms import compression
from graphport_transforms.interface.options import OPTIONS
from graphport_transforms.weight_compression import FP16


@hookimpl
def graphport_passes() -> list[Pass]:
    return passes_in(*modules_of("graphport_transforms"))


@hookimpl
def graphport_options() -> list[Option]:
    return [*OPTIONS, FP16, *compression.OPTIONS]
