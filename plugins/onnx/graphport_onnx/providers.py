"""What `--device` and `--runtime-option` mean to onnxruntime."""

from collections.abc import Mapping
from typing import Any

from graphport import Context, UsageError

_SUFFIX = "ExecutionProvider"
_SESSION_OPTIONS = (
    *("graph_optimization_level", "execution_mode", "execution_order"),
    *("intra_op_num_threads", "inter_op_num_threads", "use_deterministic_compute"),
    *("enable_cpu_mem_arena", "enable_mem_pattern", "enable_mem_reuse"),
)
_SWITCH = {"0": False, "1": True, "false": False, "true": True}
# The providers' options that lower the precision. onnxruntime has no other way to tell.
_LOWERING = {
    "trt_bf16_enable": "bf16",
    "trt_fp16_enable": "f16",
    "migraphx_fp16_enable": "f16",
    "use_tf32": "tf32",
}


class Provider:
    """The execution provider that the user chose, or else the CPU's. It fills in `options`."""

    def __init__(self, onnxruntime: Any, options: Any, context: Context) -> None:
        # Azure's is a client of a service, and runs no model.
        found = [p.removesuffix(_SUFFIX) for p in onnxruntime.get_available_providers()]
        known = {name.lower(): name for name in found if name != "Azure"}
        named = context.options.get("device") or "CPU"
        self._remedy = f"Give --device one that it has here: {', '.join(known.values())}."
        self.device = known.get(named.lower().removesuffix(_SUFFIX.lower()), "")
        if not self.device:
            raise UsageError(f"onnxruntime has no execution provider '{named}'", self._remedy)
        self._own: dict[str, str] = {}
        for key, value in context.options.get("runtime_options", ()):
            if key in _SESSION_OPTIONS:
                setattr(options, key, _parsed(key, value, getattr(options, key)))
            elif "." in key:
                options.add_session_config_entry(key, value)
            elif self.device != "CPU":
                self._own[key] = value
            else:
                raise UsageError(
                    f"onnxruntime has no option '{key}' for the CPU",
                    f"Give --runtime-option one of {', '.join(_SESSION_OPTIONS)}, "
                    "or a configuration entry such as session.disable_prepacking.",
                )

    @property
    def entry(self) -> tuple[str, dict[str, str]]:
        return self.device + _SUFFIX, self._own

    def precision_of(self, session: Any) -> str:
        """onnxruntime falls back on the CPU when a provider does not start. That is refused."""
        session.disable_fallback()
        name = self.device + _SUFFIX
        if name not in session.get_providers():
            raise UsageError(f"onnxruntime cannot start {name}", self._remedy)
        return precision_under(session.get_provider_options().get(name, {}))


def precision_under(settings: Mapping[str, str]) -> str:
    lowered = (
        name for key, name in _LOWERING.items() if _SWITCH.get(settings.get(key, "").lower())
    )
    return next(lowered, "f32")


def _parsed(key: str, text: str, default: Any) -> Any:
    choices = _SWITCH if isinstance(default, bool) else getattr(default, "__members__", {})
    if not choices and text.isdecimal() and len(text) < 5:
        return int(text)
    for name, value in choices.items():
        if name.lower() == text.lower():
            return value
    remedy = f"Give one of {', '.join(choices)}." if choices else "Give a number of threads."
    raise UsageError(f"onnxruntime refuses --runtime-option {key}={text}", remedy)
