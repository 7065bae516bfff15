"""Gazebo Harmonic, the default simulator. It integrates the skeleton; MuJoCo only says where the muscles run."""

import math
import weakref
from contextlib import ExitStack, closing

import mujoco

from myoloop.backends.gazebo_limits import gazebo_lacks
from myoloop.backends.gazebo_server import GazeboServer
from myoloop.backends.gazebo_window import GazeboWindow
from myoloop.backends.gazebo_world import ROBOT, joint_name, world_sdf
from myoloop.backends.simulator import Simulator
from myoloop.errors import BackendError

_ABSURD = 1e6  # for a joint's position, velocity or effort, in SI units


class GazeboSimulator(Simulator):
    """Gazebo steps only when the robot is written to, so it runs at whatever pace its caller sets.

    Attributes:
        environment: the `GZ_` variables with which Gazebo's own tools, such as `gz topic`, find this simulation.
    """

    def _start(self, gui: bool) -> None:
        if lacking := gazebo_lacks(self.body, self.scene):
            raise BackendError(f"{self.robot.name} cannot run on Gazebo, which lacks {'; '.join(lacking)}. MuJoCo can")
        model, data = self.model, self.data
        self._home, self._qvel = data.qpos.copy(), data.qvel
        self._place_muscles()
        joints = [joint_name(model, joint) for joint in range(model.njnt)]
        with ExitStack() as running:
            self._server = running.enter_context(closing(GazeboServer(world_sdf(model, data, gui), ROBOT, joints)))
            self.environment = self._server.environment
            if gui:
                running.enter_context(closing(GazeboWindow(self.environment)))
            self._shut_down = weakref.finalize(self, running.pop_all().close)  # at exit too, if nobody stops it

    def _integrate(self) -> None:
        positions, velocities = self._server.step(self._sane(self._torque.tolist()))
        self._qpos[:], self._qvel[:] = self._sane(positions), self._sane(velocities)
        self._qpos += self._home
        self._place_muscles()

    def stop(self) -> None:
        self._shut_down()

    def _sane(self, values: list[float]) -> list[float]:
        if not math.hypot(*values) < _ABSURD:  # which NaN is not
            raise self._diverged()
        return values

    def _place_muscles(self) -> None:
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        mujoco.mj_tendon(self.model, self.data)
