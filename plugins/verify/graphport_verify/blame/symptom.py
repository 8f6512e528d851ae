"""Choosing the trial and the tensor whose error is to be explained."""

from graphport import Context
from graphport_verify.comparing.inner_tensors import TensorDiff, TensorDiffs, Trace
from graphport_verify.comparing.verdict import Verdict
from graphport_verify.inputs.trials import plan_for
from graphport_verify.running.reference import Reference


def trace_of(verdict: Verdict, reference: Reference, context: Context) -> Trace:
    if verdict.feeds:
        feeds = verdict.feeds[verdict.trial_to_inspect]
    else:
        feeds = plan_for(reference, context).trials[0].feeds
    return Trace(reference, feeds, bool(verdict.failure), context)


def symptom_of(verdict: Verdict, written: TensorDiffs, trace: Trace) -> TensorDiff:
    """The tensor whose error is to be explained. An output counts for more than an inner one."""
    differing = [diff for diff in written.values() if diff.differs]
    if differing and (trace.cut_points or verdict.failure):
        ends = {*trace.cut_points, *(output.name for output in verdict.outputs)}
        if verdict.failure:
            return differing[-1]
        return next((diff for diff in differing if diff.tensor in ends), differing[0])
    if stage := next((stage for stage in verdict.stages if stage.status == "differs"), None):
        return TensorDiff(stage.name, stage.worst, stage.tolerance)
    trace.set_cut_points(())
    if not verdict.failure:
        trial, compared = verdict.trial_to_inspect, (o for o in verdict.outputs if not o.random)
        diffs = [TensorDiff(o.name, o.differences[trial], o.tolerance) for o in compared]
        return max(diffs, key=lambda diff: (diff.differs, diff.error))
    outputs = list(trace.reference.adaptation.graph.output_types)
    name = next((name for name in outputs if name not in written), outputs[0])
    return trace.failure(name, verdict.failure)
