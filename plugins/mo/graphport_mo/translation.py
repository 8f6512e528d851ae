"""From a request to the options of `graphport.load`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphport import UsageError
from graphport_mo import values
from graphport_mo.interface import Interface
from graphport_mo.model_files import ModelFiles, model_files
from graphport_mo.request import Request


@dataclass(frozen=True)
class Translation:
    files: ModelFiles
    interface: Interface
    options: dict[str, Any]
    plugins: list[object]
    warnings: list[str]


def translate(request: Request) -> Translation:
    request.at_most_one("scale", "scale_values")
    request.at_most_one("mean_file", "mean_values")
    request.at_most_one("layout", "source_layout")
    request.at_most_one("layout", "target_layout")
    files = model_files(request)
    interface, plugins = Interface(request, files), [*files.plugins]
    warnings: list[str] = []
    layouts = _layouts(request, interface, warnings)
    means = values.channel_values(request.mean_values, "--mean_values")
    options = {
        **files.options,
        "inputs": [name + spec.shape + spec.type for name, spec in interface.specs.items()],
        "outputs": interface.outputs,
        "freeze": interface.frozen,
        "batch": request.batch,
        "layout": layouts if request.batch is None else _batch_first(interface) | layouts,
        "mean": interface.by_tensor(means, "--mean_values"),
        "scale": _scales(request, interface, files.framework, warnings),
        "keep_shape_ops": request.keeps_shape_ops(),
        **(_reversal(interface, layouts) if request.reverse_input_channels else {}),
    }
    if request.mean_file:
        from graphport_mo.mean_file import MeanFile

        plugins.append(MeanFile(Path(request.mean_file)))
    given = {name: value for name, value in options.items() if value or value is request.batch}
    return Translation(files, interface, given, plugins, warnings)


def _scales(
    request: Request, interface: Interface, framework: str, warnings: list[str]
) -> dict[str, list[float]]:
    if not request.has("scale"):
        scales = values.channel_values(request.scale_values, "--scale_values")
        return interface.by_tensor(scales, "--scale_values")
    spared = [name for name in interface.inputs if framework == "caffe" and interface.is_cut(name)]
    warnings += (f"as in mo, --scale does not apply to the cut at '{name}'" for name in spared)
    scale = values.numbers(request.scale, "--scale")
    return {name: scale for name in interface.inputs if name not in spared}


def _layouts(request: Request, interface: Interface, warnings: list[str]) -> dict[str, str]:
    both, sources, targets = (
        interface.by_tensor(values.layouts(getattr(request, name), f"--{name}"), f"--{name}")
        for name in ("layout", "source_layout", "target_layout")
    )
    for name in {**sources, **targets}:
        sides = [side for side in (sources.get(name), targets.get(name)) if side]
        if any("->" in side for side in sides):
            raise UsageError("only --layout takes an arrow", "Use --layout, or give one layout.")
        if sides and not sources.get(name):
            warnings.append(f"'{name}' has no --source_layout, so --target_layout moves no axis")
        both[name] = "->".join(sides)
    return {name: layout for name, layout in both.items() if layout}


def _batch_first(interface: Interface) -> dict[str, str]:
    """Where no layout says otherwise, mo takes the first axis for the batch."""
    return {name: "n..." for name in interface.inputs if interface.sizes(name)}


def _reversal(interface: Interface, layouts: dict[str, str]) -> dict[str, Any]:
    """Graphport takes any input with three channels for an image, and mo only those of 4 axes."""

    def could_be_image(name: str, sizes: Sequence[object] | None) -> bool:
        return sizes is None or len(sizes) == 4 or name in layouts

    sizes = {name: interface.sizes(name) for name in interface.inputs}
    if all(could_be_image(name, each) or len(each or ()) < 3 for name, each in sizes.items()):
        return {"reverse_channels": True}
    images = [
        name for name, each in sizes.items() if could_be_image(name, each) and 3 in (each or ())
    ]
    if not images:
        cause = "--reverse_input_channels finds no input of four axes with three channels"
        raise UsageError(cause, "Name the axes with --layout.")
    return {"reverse_channels_of": images}
