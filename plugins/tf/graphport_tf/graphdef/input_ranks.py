"""TensorFlow lets a placeholder leave its rank open. Deployed models need it."""

from graphport import Context, Error, Graph, graph_pass


def _is_from_tensorflow(graph: Graph, context: Context) -> bool:
    return context.frontend == "tf"


@graph_pass("require-input-ranks", phase="back", nested=False, graph_condition=_is_from_tensorflow)
def require_input_ranks(graph: Graph, context: Context) -> None:
    """Refuse a TensorFlow model that has an input of unknown rank."""
    if names := [name for name, type in graph.input_types.items() if type.shape is None]:
        raise Error(
            f"the model does not tell the rank of the input {' or '.join(map(repr, names[:10]))}",
            f"Give its shape, like --input '{names[0]}[1,?,?,3]', or '{names[0]}[]' for a scalar.",
        )
