"""Finding inputs that the source accepts."""

from collections.abc import Iterator, Sequence

from graphport import Array, Context, Error
from graphport_verify.inputs.shapes import candidate_shapes, valid_shapes_first
from graphport_verify.inputs.values import Feeds, InputGenerator, read_inputs
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RuntimeFailure

_TRIALS = 3


def trials(reference: Reference, context: Context) -> Iterator[tuple[Feeds, Sequence[Array]]]:
    """Inputs that the source accepts, with its outputs."""
    graph = reference.adaptation.graph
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
    generator = InputGenerator(graph, context.options["seed"] or 0)
    candidates = valid_shapes_first(graph, candidate_shapes(types))
    failures: list[str] = []

    def attempt(feeds: Feeds) -> tuple[Feeds, Sequence[Array]] | None:
        feeds = reference.adaptation.seeded_inputs(feeds)
        try:
            return feeds, reference.run(feeds)
        except (RuntimeFailure, Error) as failure:
            failures.append(failure.cause if isinstance(failure, Error) else str(failure))
            return None

    tried = ((s, attempt(generator.make(s, 0, cautious=True))) for s in candidates)
    found = ((shapes, done) for shapes, done in tried if done)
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
        attempts = (attempt(generator.make(s, trial, cautious=cautious)) for s, cautious in choices)
        if more := next(filter(None, attempts), None):
            yield more
