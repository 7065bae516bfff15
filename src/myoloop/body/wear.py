"""Worn bodies: what a real robot is like after its model was written down."""

import copy
import dataclasses

import mujoco
import numpy as np

from myoloop.body.robot import Actuator, Robot

_ATTACHMENT_SIGMA = 0.005  # m
_MASS_SPREAD = 0.05
_CONSTANT_SPREAD = 0.15
_GUIDE_FRICTION = (0.05, 0.15)  # of tension
_WORN_CONSTANTS = (
    *("elastic_scale", "elastic_rate", "passive_stiffness", "passive_curvature"),
    *("core_to_housing", "housing_to_air", "core_capacity", "housing_capacity"),
    *("gear_friction", "gear_load_friction", "gear_damping"),
)


def worn(robot: Robot, seed: int) -> Robot:
    """Draw a body that differs from `robot` in attachment points, masses, constants and wire friction."""
    random = np.random.default_rng(seed)
    model, muscles = copy.copy(robot.model), robot.muscles.copy()

    via_points = np.unique(model.wrap_objid[model.wrap_type == mujoco.mjtWrap.mjWRAP_SITE])
    model.site_pos[via_points] += random.normal(0, _ATTACHMENT_SIGMA, (len(via_points), 3))
    model.site_sameframe[via_points] = 0  # or MuJoCo would ignore the offset of a point at its link's origin
    heavier = 1 + random.uniform(-_MASS_SPREAD, _MASS_SPREAD, model.nbody)
    model.body_mass[:] *= heavier
    model.body_inertia[:] *= heavier[:, None]
    mujoco.mj_setConst(model, mujoco.MjData(model))

    for constant in _WORN_CONSTANTS:
        muscles[constant] *= 1 + random.uniform(-_CONSTANT_SPREAD, _CONSTANT_SPREAD, len(muscles))
    muscles["guide_friction"] = random.uniform(*_GUIDE_FRICTION, len(muscles)) * (muscles["actuator"] == Actuator.WINCH)
    body = dataclasses.replace(robot, model=model, muscles=muscles)
    muscles["slack_length"] += body.muscle_lengths(robot.home) - robot.muscle_lengths(robot.home)
    return body


def copy_wear(body: mujoco.MjModel, model: mujoco.MjModel) -> None:
    """Give a body's attachment points and masses to a model that holds the same robot, and more after it."""
    is_own = (model.site_bodyid < body.nbody) & (model.site_bodyid > 0)
    is_own[: (body.site_bodyid == 0).sum()] = True
    model.site_pos[is_own], model.site_sameframe[is_own] = body.site_pos, body.site_sameframe
    model.body_mass[: body.nbody], model.body_inertia[: body.nbody] = body.body_mass, body.body_inertia
    mujoco.mj_setConst(model, mujoco.MjData(model))
