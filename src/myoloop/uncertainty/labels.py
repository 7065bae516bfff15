"""What the data calls its axes and units. They travel in a recruitment's `context`, and nothing is converted."""

from typing import NamedTuple, Self

import numpy as np

from myoloop.uncertainty.recruitment import Recruitment


class Labels(NamedTuple):
    axes: tuple[str, ...]
    force_unit: str = ""
    level_unit: str = ""

    @classmethod
    def of(cls, recruitment: Recruitment) -> Self:
        """Axes that have no names are numbered."""
        context, count = recruitment.context, recruitment.directions.shape[1]
        axes = tuple(map(str, np.ravel(context.get("axes", ()))))
        if len(axes) != count:
            axes = (
                ("force",)
                if count == 1
                else tuple(f"F{axis}" for axis in ("xyz"[:count] if count <= 3 else range(1, count + 1)))
            )
        return cls(axes, *(str(context.get(key, "")) for key in cls._fields[1:]))

    def context(self) -> dict[str, np.ndarray]:
        return {key: np.array(value) for key, value in self._asdict().items()}

    def force(self, text: str) -> str:
        return _with_unit(text, self.force_unit)

    def variance(self, text: str) -> str:
        unit = self.force_unit
        return _with_unit(text, unit and (f"{unit}²" if len(unit) == 1 else f"({unit})²"))

    def level(self, text: str) -> str:
        return _with_unit(text, self.level_unit)


def _with_unit(text: str, unit: str) -> str:
    return f"{text} ({unit})" if unit else text
