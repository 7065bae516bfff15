"""What Gazebo cannot represent. Whatever would change the physics is named here, and never dropped."""

import mujoco
import numpy as np

from myoloop.backends.gazebo_contacts import Contacts
from myoloop.backends.scene import Scene
from myoloop.body.robot import Robot
from myoloop.body.shapes import Shape

# Each feature, and the arrays of the model that are zero without it.
_FEATURES = {
    "joint armature": ["dof_armature", "actuator_armature"],
    "damping in actuators": ["actuator_damping", "actuator_dampingpoly"],
    "nonlinear joint springs and dampers": ["jnt_stiffnesspoly", "dof_dampingpoly"],
    "yielding springs": ["nplastic"],
    "margins on joint limits": ["jnt_margin"],
    "tendon springs": ["tendon_stiffness", "tendon_stiffnesspoly"],
    "tendon dampers": ["tendon_damping", "tendon_dampingpoly"],
    "tendon limits": ["tendon_limited"],
    "tendon friction": ["tendon_frictionloss", "tendon_capnum"],
    "tendon armature": ["tendon_armature"],
    "gravity compensation": ["body_gravcomp"],
    "explicit contact pairs": ["npair"],
    "mocap bodies": ["nmocap"],
    "deformable bodies": ["nflex"],
    "MuJoCo plugins": ["nplugin"],
}
_SWITCHES = ("CONSTRAINT", "FRICTIONLOSS", "LIMIT", "SPRING", "DAMPER", "FILTERPARENT")


def gazebo_lacks(robot: Robot, scene: Scene | None = None) -> list[str]:
    """Name each feature of the robot and its scene that Gazebo could not simulate."""
    model = robot.model
    used = _constraints(model) | {
        "ball joints": (model.jnt_type == mujoco.mjtJoint.mjJNT_BALL).any(),
        "free joints": (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE).any(),
        "the objects of a scene": scene and scene.has_objects,
        "contact sensors": robot.contact_names,
        "fluid forces": model.opt.density > 0 or model.opt.viscosity > 0,
    }
    used |= {feature: any(np.any(getattr(model, name)) for name in arrays) for feature, arrays in _FEATURES.items()}
    for switch in _SWITCHES:
        bit = getattr(mujoco.mjtDisableBit, f"mjDSBL_{switch}")
        used[f'the option {switch.lower()}="disable"'] = model.opt.disableflags & bit
    return [feature for feature, is_used in (used | _contacts(model)).items() if is_used]


def _constraints(model: mujoco.MjModel) -> dict[str, object]:
    kinds = (mujoco.mjtEq(kind).name.removeprefix("mjEQ_").lower() for kind in model.eq_type[model.eq_active0 != 0])
    return {"coupled joints" if kind == "joint" else f"{kind} constraints": True for kind in kinds}


def _contacts(model: mujoco.MjModel) -> dict[str, object]:
    contacts = Contacts(model)
    geoms = contacts.geoms
    overridden = len(geoms) and model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_OVERRIDE
    return {
        "contact with height fields": (model.geom_type[geoms] == Shape.mjGEOM_HFIELD).any(),
        "contact with signed distance fields": (model.geom_type[geoms] == Shape.mjGEOM_SDF).any(),
        "torsional and rolling friction": (model.geom_condim[geoms] > 3).any(),
        "contact margins": model.geom_margin[geoms].any(),
        "adhesion": model.geom_adhesion[geoms].any(),
        "moving surfaces": model.geom_surfacevel[geoms].any(),
        "contact overrides": overridden,
        "contact filters this intricate": not contacts.masks_fit,
        "a different friction for each pair of geoms": not contacts.friction_fits,
    }
