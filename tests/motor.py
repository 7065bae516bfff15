"""Eqs. 24 and 25 written out again, as the true motors that thermal tests are judged by."""

import dataclasses

import numpy as np

CONSTANTS = ("resistance", "core_to_housing", "housing_to_air", "core_capacity", "housing_capacity")


def with_winches(robot, **changes):
    muscles = robot.muscles.copy()
    for key, value in changes.items():
        muscles[key] = value
    return dataclasses.replace(robot, muscles=muscles)


class Motors:
    """Motors whose constants are off the stated ones by `shares` (5, M) of their tolerances."""

    def __init__(self, stated, shares, air=25.0):
        self.constants = {
            name: stated[name] * (1 + share * stated[f"{name}_tolerance"])
            for name, share in zip(CONSTANTS, shares, strict=True)
        }
        self.air = air
        self.core = self.housing = np.full(len(stated), air)

    def overload(self, limit=110.0):
        """Leave them as they are after a long time at their limit."""
        _, r1, r2, _, _ = self.constants.values()
        self.core, self.housing = np.full_like(r1, limit), self.air + (limit - self.air) * r2 / (r1 + r2)

    def step(self, current, dt):
        ohms, r1, r2, c1, c2 = self.constants.values()
        flow = (self.core - self.housing) / r1
        self.core = self.core + dt * (ohms * (1 + 0.0039 * (self.core - 25)) * current**2 - flow) / c1
        self.housing = self.housing + dt * (flow - (self.housing - self.air) / r2) / c2
