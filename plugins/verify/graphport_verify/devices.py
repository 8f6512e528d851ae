"""`--device` and `--runtime-option`: verifying the converted model as it will be deployed."""

from graphport import Context, UsageError
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure


def is_chosen(context: Context) -> bool:
    return bool(context.options["device"] or context.options["runtime_options"])


def with_precision(result: RemoteSession, context: Context) -> Context:
    """The context to compare in. It knows what the device computes in, for the tolerances."""
    if not is_chosen(context):
        return context
    try:
        interface = result.interface
    except RuntimeFailure:
        result.load(result.path, None)  # The comparison will meet the failure, and report it.
        return context
    if not interface.device:
        cause = f"the runner for {result.runtime} takes no --device or --runtime-option"
        raise UsageError(cause, "Leave that out.")
    return context.scratch(device_in_use=interface.device, device_precision=interface.precision)


def place(runtime: str, context: Context) -> str:
    """Where the converted model ran, given the context that `with_precision` made."""
    if "device_in_use" not in context.options:
        return f"{runtime} on {device}" if (device := context.options["device"]) else runtime
    return (
        f"{runtime} on {context.options['device_in_use']} in {context.options['device_precision']}"
    )
