"""Names that a file format requires to be unique."""

from collections.abc import Iterable


class UniqueNames:
    """Hands out each name once. Later claims get a number, and `reserved` ones are never given."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._next_number = dict.fromkeys(reserved, 1)

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._next_number:
            name = f"{wanted}_{self._next_number[wanted]}"
            self._next_number[wanted] += 1
        self._next_number[name] = 1
        return name
