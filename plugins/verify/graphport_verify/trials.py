"""Finding inputs that the source accepts."""

from collections.abc import Iterator, Sequence

from graphport import Array, Context, Error, Graph
from graphport_verify.inputs import Feeds, InputMaker, read_inputs
from graphport_verify.reference import Reference
from graphport_verify.sessions import RuntimeFailure
from graphport_verify.sizes import candidate_shapes, in_order_of_promise

_TRIALS = 3


def trials(
    graph: Graph, reference: Reference, context: Context
) -> Iterator[tuple[Feeds, Sequence[Array]]]:
    """Inputs that the source accepts, with its outputs."""
    types = graph.input_types
    if path := context.options["verify_inputs"]:
        feeds = read_inputs(path, types)
        try:
            expected = reference.run(feeds)
        except RuntimeFailure as failure:
            cause = f"{reference.runtime} cannot run the source on {path}: {failure}"
            raise Error(cause, "Give inputs that the source accepts.") from None
        yield feeds, expected
        return

    remedy = "Give real inputs with --inputs FILE.npz."
    for name, type in types.items():
        if type.shape is None:
            raise Error(f"cannot make up the input '{name}', whose rank is unknown", remedy)
    maker = InputMaker(graph, context.options["seed"] or 0)
    candidates = in_order_of_promise(graph, candidate_shapes(types))
    failures: list[str] = []

    def attempt(feeds: Feeds) -> tuple[Feeds, Sequence[Array]] | None:
        feeds = reference.adaptation.stretch(feeds)
        try:
            return feeds, reference.run(feeds)
        except (RuntimeFailure, Error) as failure:
            failures.append(failure.cause if isinstance(failure, Error) else str(failure))
            return None

    found = ((s, done) for s in candidates if (done := attempt(maker.make(s, 0, cautious=True))))
    first = next(found, None)
    if first is None:
        cause = f"cannot verify, because the source accepts no made-up inputs: {failures[0]}"
        raise Error(cause, remedy)
    shapes, done = first
    yield done
    # The other trials use a second size, if the source takes one.
    second = next((other for other, _ in found), shapes)
    for trial in range(1, _TRIALS):
        choices = ((second, False), (shapes, False), (second, True))
        attempts = (attempt(maker.make(s, trial, cautious=cautious)) for s, cautious in choices)
        if more := next(filter(None, attempts), None):
            yield more
