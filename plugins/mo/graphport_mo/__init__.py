"""OpenVINO's former Model Optimizer, as a translation to Graphport's options."""

from graphport_mo.api import convert_model
from graphport_mo.values import InputCutInfo, LayoutMap

__all__ = ["InputCutInfo", "LayoutMap", "convert_model"]
