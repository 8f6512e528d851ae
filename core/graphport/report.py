"""What a conversion did."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from graphport.context import PassRun
from graphport.types import TensorType


class Finding(Protocol):
    """A plugin's judgement of the written model."""

    @property
    def name(self) -> str: ...

    @property
    def passed(self) -> bool: ...

    def lines(self) -> Sequence[str]:
        """The finding as plain text."""


@dataclass
class Report:
    files: list[Path]
    """The files written, the main one first."""
    target: str
    inputs: Mapping[str, TensorType]
    outputs: Mapping[str, TensorType]
    pass_runs: list[PassRun]
    warnings: list[str]
    findings: dict[str, Finding] = field(default_factory=dict)
