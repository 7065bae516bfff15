"""From a name or a file to a `Robot`."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco
import numpy as np

from myoloop.body.coordinates import Coordinates
from myoloop.body.geometry import Geometry, Layout
from myoloop.body.mirror import mirrored
from myoloop.body.mjcf_import import import_actuators
from myoloop.body.robot import Robot
from myoloop.body.robot_file import Joint, Muscle, RobotFile
from myoloop.body.routing import END_EFFECTOR, Router
from myoloop.body.skeleton import Skeleton, read_skeleton
from myoloop.body.tables import joint_table, muscle_table
from myoloop.body.yaml_file import Source
from myoloop.errors import InputError, unknown

BUILT_IN = {path.stem: path.resolve() for path in sorted((Path(__file__).parents[1] / "share/config").glob("*.yaml"))}


def load_robot(robot: str | os.PathLike[str]) -> Robot:
    """Load a built-in robot or a `myo-sim` model by name, or a robot YAML or MJCF file by path."""
    path = BUILT_IN.get(str(robot), Path(robot).expanduser())
    source = Source(path)
    if path.suffix.lower() in (".yaml", ".yml"):
        file = mirrored(source.validate(RobotFile, source.read_yaml()), source)
    elif path.suffix or path.is_file() or path.name.startswith("myo"):
        file = RobotFile(skeleton=path.name)
    else:
        raise InputError(unknown("robot", str(robot), BUILT_IN))
    with _mujoco_warnings() as complaints:
        skeleton = read_skeleton(path.parent / file.skeleton, file.xacro_args)
        try:
            loaded = _assemble(skeleton, file, source)
        except InputError:
            raise
        except ValueError as error:  # from MuJoCo's compiler
            cause = " ".join(str(error).split())
            cause = re.sub(r",? line \d+", "", cause) if skeleton.urdf else cause  # it counts lines after xacro
            raise InputError(f"{path.parent / file.skeleton}: {cause}") from None
    # myo-sim's models warn that they may not be saved, which we never do.
    loaded.import_notes.extend(f"MuJoCo warns: {text}" for text in dict.fromkeys(complaints) if "saved" not in text)
    return loaded


@contextmanager
def _mujoco_warnings() -> Iterator[list[str]]:
    """Collect what MuJoCo would print, and log to a file in the working directory."""
    complaints: list[str] = []
    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(complaints.append)
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            yield complaints
        complaints += [str(warning.message) for warning in caught or () if warning.category is UserWarning]
    finally:
        mujoco.set_mju_user_warning(previous)


def _assemble(skeleton: Skeleton, file: RobotFile, source: Source) -> Robot:
    imported = import_actuators(skeleton)
    merged = {name: _merged(skeleton.joints.get(name, Joint()), joint) for name, joint in file.joints.items()}
    joints = skeleton.joints | merged
    if file.xacro_args and skeleton.urdf is None:
        raise source.error(("xacro_args",), "the skeleton is no xacro file")
    muscles = {name: Muscle() for name in imported} | file.muscles
    if not muscles:
        raise source.error((), "no muscles: list them under `muscles:` in a robot file, or use an MJCF with tendons")
    router = Router(skeleton.spec, file, source)
    tendon_names = [
        imported[name][0]
        if name in imported and not (muscle.path or muscle.pulleys)
        else router.add_muscle(name, muscle)
        for name, muscle in muscles.items()
    ]
    _set_joint_mechanics(skeleton.spec, joints)
    model = _compile(skeleton, file.floating_base)

    coordinates = Coordinates(model)
    layout = Layout(model, coordinates, np.array([model.tendon(name).id for name in tendon_names]))
    if not len(layout.columns):
        raise source.error(("muscles",), "no muscle crosses a joint")
    if file.floating_base and mujoco.mjtJoint.mjJNT_FREE.value not in model.jnt_type:
        raise source.error(("floating_base",), "the skeleton has no free or floating joint")
    joints = {name: joint for name, joint in joints.items() if name in coordinates.names or name in file.joints}
    joint_rows = joint_table(layout, joints, coordinates.from_qpos(model.qpos0), source)
    at_home = Geometry(model, layout)
    at_home.update(joint_rows["home"].copy())
    for index, muscle in enumerate(muscles.values()):
        if muscle.pulleys:
            layout.offsets[index] = muscle.length - at_home.lengths[index]
    imported_muscles = {name: muscle for name, (_, muscle) in imported.items()}
    return Robot(
        name=file.name or source.path.stem,
        muscle_names=list(muscles),
        muscles=muscle_table(muscles, imported_muscles, file, at_home.lengths + layout.offsets, source),
        joints=joint_rows,
        sensors=file.sensors,
        model=model,
        layout=layout,
        end_effector=model.site(END_EFFECTOR).id if file.end_effector else None,
        urdf=skeleton.urdf,
        import_notes=skeleton.notes,
        control=file.control,
        source=source,
        blueprint=skeleton.spec,
    )


def _merged(imported: Joint, written: Joint) -> Joint:
    return imported.model_copy(update=written.model_dump(exclude_unset=True))


def _set_joint_mechanics(spec: mujoco.MjSpec, joints: dict[str, Joint]) -> None:
    for joint in spec.joints:
        given = joints.get(joint.name, Joint())
        if given.spring_stiffness is not None:
            joint.stiffness[0] = given.spring_stiffness
        if given.spring_rest is not None:
            in_degrees = spec.compiler.degree and joint.type == mujoco.mjtJoint.mjJNT_HINGE
            joint.springref = np.degrees(given.spring_rest) if in_degrees else given.spring_rest
        if given.drive == "servo":
            joint.damping[0] += given.servo_damping  # where both simulators integrate it implicitly


def _compile(skeleton: Skeleton, floating_base: bool) -> mujoco.MjModel:
    """Compile the model. Nothing here balances, so a base that floats is fixed unless the file asks otherwise."""
    model = skeleton.spec.compile()
    moved_bodies = set(model.body_rootid[model.dof_bodyid[model.ten_J_colind]])
    bases = [
        model.joint(joint).name
        for joint in np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
        if model.jnt_bodyid[joint] in moved_bodies and model.jnt_dofadr[joint] not in model.ten_J_colind
    ]
    if floating_base or not bases:
        return model
    for name in bases:
        skeleton.spec.delete(skeleton.spec.joint(name))
        skeleton.notes.append(f"free joint {name} is fixed in place; `floating_base: true` in a robot file frees it")
    return skeleton.spec.compile()
