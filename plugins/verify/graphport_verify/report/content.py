"""What the page says about a conversion, as data for JSON."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import graphport
from graphport import Context, Graph, PassRun, Report, SourceGraph
from graphport_verify.comparing.coverage import Coverage
from graphport_verify.comparing.verdict import OutputVerdict, Verdict
from graphport_verify.report.drawing import describe_graphs, written_as

_BLAME_FIELDS = ("title", "headline", "facts", "node", "tensor", "inside")


def describe(path: Path, graph: Graph, report: Report, context: Context) -> dict[str, Any]:
    """Files go by their names alone, because a page is meant to be passed on."""
    source, summary = context.scratch().read(path), report.as_dict()
    verdict, file = report.findings.get("verify"), report.files[0]
    coverage = verdict.coverage if isinstance(verdict, Verdict) else Coverage()
    is_aside = file.parent.name == f"{file.name}.rejected"
    counts = Counter(name for node in graph.walk() for name in written_as(node, context))
    return {
        "version": graphport.__version__,
        "source": path.name or path.resolve().name,
        "format": source.format or context.frontend,
        "file": f"{file.parent.name}/{file.name}" if is_aside else file.name,
        "kept": file.name if is_aside else "",
        "target": report.target,
        "inputs": [[name, str(type)] for name, type in report.inputs.items()],
        "outputs": [[name, str(type)] for name, type in report.outputs.items()],
        "state": [[name, str(type)] for name, type in report.state.items()],
        "before": _as_pairs(summary["before"]),
        "after": _as_pairs(summary["after"] | {"operators": counts, "nodes": counts.total()}),
        "notes": report.notes,
        "warnings": report.warnings,
        "passes": _passes(report.pass_runs, context),
        "verdict": _verdict(verdict, source) if isinstance(verdict, Verdict) else None,
        "graphs": describe_graphs(graph, source, coverage, context),
    }


def _as_pairs(size: dict[str, Any]) -> dict[str, Any]:
    """A name from a model is never a key, since JavaScript gives some keys a meaning."""
    return size | {"operators": list(size["operators"].items())}


def _passes(runs: list[PassRun], context: Context) -> list[dict[str, Any]]:
    """One entry for all the runs of a pass."""
    described = []
    for name in dict.fromkeys(run.name for run in runs):
        own = [run for run in runs if run.name == name]
        change: Counter[str] = Counter()
        for run in own:
            change.update(run.operators)
        item = context.plugins.passes[name]
        described.append(
            {
                "name": name,
                "phase": item.group if item.group == graphport.CLEANUP else item.phase,
                "summary": item.summary,
                "runs": len(own),
                "changed": any(run.changed for run in own),
                "seconds": sum(run.seconds for run in own),
                "operators": [pair for pair in change.most_common()[::-1] if pair[1]],
            }
        )
    return described


def _verdict(verdict: Verdict, source: SourceGraph) -> dict[str, Any]:
    blame = verdict.blame
    faulty = [stage for stage in verdict.stages if stage.status == "differs"]
    worst = sorted(verdict.stages, key=lambda stage: -stage.worst.error)
    return {
        "passed": verdict.passed,
        "headline": verdict.headline,
        "runtimes": verdict.runtimes,
        "failure": verdict.failure,
        "outputs": [_output(output) for output in verdict.outputs if output.differences],
        "stages": [_output(stage) for stage in (faulty or worst)[:1]],
        "trials": list(filter(None, dict.fromkeys(verdict.trials))),
        "notes": verdict.notes,
        "coverage": verdict.coverage.lines(),
        "blame": blame and {key: getattr(blame, key) for key in _BLAME_FIELDS},
        "diffs": [
            {
                "tensor": name,
                "node": producer.name if (producer := source.producers.get(name)) else name,
                "error": diff.error if math.isfinite(diff.error) else None,
                "text": str(diff.difference),
                "limit": diff.tolerance.limit,
                "differs": diff.differs,
            }
            for name, diff in verdict.diffs.items()
        ],
    }


def _output(output: OutputVerdict) -> dict[str, str]:
    return {"name": output.name, "status": output.status, "detail": output.detail}
