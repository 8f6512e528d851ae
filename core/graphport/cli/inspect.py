"""`graphport inspect`."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from graphport._conversion.cutting import build_graph
from graphport._conversion.stages import locating_errors, read_source
from graphport._conversion.translation import unsupported
from graphport._errors import Error, list_nodes
from graphport.cli.command import Command, working
from graphport.cli.printing import echo, echo_interface, echo_table


@click.command(cls=Command)
@click.argument("model", type=click.Path(path_type=Path, readable=False))
def inspect(model: Path, **options: Any) -> None:
    """Show MODEL's inputs, outputs, state and operators, and all that is unsupported."""
    obstacle = None
    with working(options) as context:
        context.inspecting = True
        source = read_source(model, context)
        with locating_errors(model, "inspection"):
            missing = unsupported(source.nodes, context)
            try:
                graph = build_graph(source, context)
                inputs: Mapping[str, object] = graph.input_types
                outputs: Mapping[str, object] = graph.output_types
                state = graph.state_types
            except Error as error:
                obstacle, state = error, {}
                inputs = {name: source.types.get(name, "unknown type") for name in source.inputs}
                outputs = {name: source.types.get(name, "unknown type") for name in source.outputs}
    counts = Counter(node.op_type for node in source.walk())
    echo(f"{model}: {source.format or context.frontend}, {counts.total()} nodes")
    echo_interface(inputs, outputs, state)
    echo()
    echo_table(("operator", "count"), ((name, str(n)) for name, n in counts.most_common()))
    echo()
    echo("Unsupported:" if missing else "Every operator is supported.")
    for what, names in missing.items():
        echo(f"  {what}: {list_nodes(names)}")
    if obstacle and not missing:
        click.echo(f"But it does not convert as it is: {obstacle}")
