"""The optimiser's variables: a plain box, which maps onto the regions."""

import math

import numpy as np

from myoloop.body.yaml_file import Source
from myoloop.design.design_file import DesignFile, Region
from myoloop.design.parts import Part
from myoloop.jit import Bools, Floats

_DIGITS = 5  # of a metre, in the robot file
_LENIENCE = 1e-4  # m by which a part may start outside its region


class Freedom:
    """K parts have three coordinates each, in m: x, y and z, or on a ring its radius, arc and height.

    The V that can move are the variables.

    Attributes:
        start, lower, upper: (V,).
        owners: (M, C) the variables of each muscle, padded with −1. No muscle feels another's, so a whole column
            can be varied at once.
    """

    def __init__(self, parts: list[Part], design: DesignFile, source: Source, muscle_count: int) -> None:
        self.parts, regions = parts, [design.regions[part.region] for part in parts]
        self.written = np.array([part.start for part in parts])
        self._rings = np.array([row for row, region in enumerate(regions) if region.ring], int)
        rings = [region.ring for region in regions if region.ring]
        self._centres = np.array([ring.centre for ring in rings]).reshape(-1, 3)
        self._frames = np.array([np.roll(np.eye(3), 2 - "xyz".index(ring.axis), 0) for ring in rings]).reshape(-1, 3, 3)
        self._rims = np.array([max(ring.radius[1], _LENIENCE) for ring in rings])

        coordinates = self.written.copy()
        x, y, z = np.einsum("kij,kj->ik", self._frames, coordinates[self._rings] - self._centres)
        coordinates[self._rings] = np.column_stack([np.hypot(x, y), np.arctan2(y, x) * self._rims, z])
        spans = np.array([_spans(*pair) for pair in zip(regions, coordinates, strict=True)]).round(12)
        self._lowest, self._highest = spans[..., 0], spans[..., 1]
        self._coordinates = coordinates.clip(self._lowest, self._highest)
        for part, stray in zip(parts, np.abs(coordinates - self._coordinates).max(axis=1), strict=True):
            if stray > _LENIENCE:
                cause = f"{part} is {1000 * stray:.1f} mm outside it now; widen the region, or change the robot file"
                raise source.error(("regions", part.region), cause)
        self._is_free = self._lowest < self._highest
        if not self._is_free.any():
            raise source.error(("regions",), "they leave no room to move")
        self.start, self.lower, self.upper = (
            a[self._is_free] for a in (self._coordinates, self._lowest, self._highest)
        )

        owned: list[list[int]] = [[] for _ in range(muscle_count)]
        for variable, row in enumerate(self._is_free.nonzero()[0]):
            for copy in parts[row].copies:
                owned[copy.muscle].append(variable)
        width = max(map(len, owned))
        self.owners = np.array([variables + [-1] * (width - len(variables)) for variables in owned])

    @property
    def is_moved(self) -> Bools:
        """(M,)"""
        return self.owners[:, 0] >= 0

    def positions(self, variables: Floats) -> Floats:
        """(K, 3) in each link's frame."""
        positions = self._coordinates.copy()
        positions[self._is_free] = variables
        radius, arc, height = positions[self._rings].T
        local = radius * np.cos(arc / self._rims), radius * np.sin(arc / self._rims), height
        positions[self._rings] = self._centres + np.einsum("kij,ik->kj", self._frames, local)
        return positions

    def rounded(self, variables: Floats) -> Floats:
        """(K, 3) the positions to write. What has not moved keeps all its digits."""
        exact = self.positions(variables)
        inside = exact.round(_DIGITS).clip(self._lowest, self._highest)
        inside[self._rings] = exact[self._rings].round(_DIGITS)
        return np.where(np.abs(exact - self.positions(self.start)) < 1e-9, self.written, inside + 0.0)


def _spans(region: Region, now: Floats) -> Floats:
    """(3, 2) the ends of a part's coordinates."""
    spans = np.column_stack([now, now])
    if region.within:
        spans += np.outer(region.within, [-1, 1])
    elif region.box:
        given = region.box.x, region.box.y, region.box.z
        spans[:] = [span or kept for span, kept in zip(given, spans, strict=True)]
    elif region.pulley:
        spans[0] = np.sort(np.copysign(region.pulley, now[0]))
    elif ring := region.ring:
        rounding = min(10.0**-_DIGITS, (ring.radius[1] - ring.radius[0]) / 2)  # must not carry a point out
        spans[0], spans[2] = np.add(ring.radius, [rounding, -rounding]), ring.along
        spans[1] += np.array([-1, 1]) * math.tau * ring.radius[1]
    return spans
