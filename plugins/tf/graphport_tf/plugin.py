"""The entry point. Everything heavy is imported on first use."""

from pathlib import Path

from graphport import (
    Extractor,
    Frontend,
    Option,
    Pass,
    deferred,
    extractors_in,
    hookimpl,
    modules_of,
    passes_in,
)


def is_tensorflow(path: Path) -> bool:
    return path.suffix.lower() == ".pb"


@hookimpl
def graphport_frontends() -> list[Frontend]:
    return [Frontend("tf", is_tensorflow, deferred("graphport_tf.reader:read"))]


@hookimpl
def graphport_extractors(frontend: str) -> list[Extractor] | None:
    return extractors_in(*modules_of("graphport_tf.extractors")) if frontend == "tf" else None


@hookimpl
def graphport_passes() -> list[Pass]:
    return passes_in(*modules_of("graphport_tf.replacements"))


@hookimpl
def graphport_options() -> list[Option]:
    from graphport_tf.replacements import OPTIONS

    return [*OPTIONS]
