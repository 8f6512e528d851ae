"""Naming a model in memory by what it is, and not by the temporary file that holds it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphport._errors import Error


class StandIns:
    def __init__(self) -> None:
        self._labels: dict[Path, str] = {}

    def reworded(self, text: str) -> str:
        for folder, label in self._labels.items():
            text = label.join(re.split(rf"{re.escape(str(folder))}(?:[/\\][\w.-]*\w)*", text))
        return text

    @contextmanager
    def naming(self, folder: Path, label: str) -> Iterator[None]:
        """From now on `label` stands for a folder and its files, in errors that pass here too."""
        self._labels[folder] = label
        try:
            yield
        except Error as error:
            error.file, error.cause = self.reworded(error.file), self.reworded(error.cause)
            error.remedy = self.reworded(error.remedy)
            error.details = tuple(map(self.reworded, error.details))
            error.args = (error.cause,)
            raise
