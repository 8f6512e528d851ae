"""Verifying pairs of ONNX files quickly: their runner is called in this process."""

import graphport
from graphport_verify.comparing.outputs import compare_outputs
from graphport_verify.running.adaptation import Adaptation
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RemoteSession
from tests.onnx.onnx_models import write


class InProcess:
    def _exchange(self, request, patience):
        method, *arguments = request
        try:
            if method != "open":
                return getattr(self._session, method)(*arguments), []
            runner = self._context.plugins.runners[self.runtime]
            self._session = runner.open(*arguments, self._context)
        except Exception as error:
            return RuntimeError(str(error)), []
        return self._session.interface, []


class Source(InProcess, Reference):
    pass


class Other(InProcess, RemoteSession):
    pass


def verify(folder, source, other=None, **options):
    """The verdict on another model, or on the source itself."""
    context = graphport.Context(options)
    path, converted = write(folder, source), write(folder, other or source, "other.onnx")
    reference = Source(path, Adaptation(path, context), context)
    return compare_outputs(reference, Other(converted, None, context), context)
