"""MuJoCo: the fast simulator, and the one that can represent every robot."""

import mujoco

from myoloop.backends.simulator import Simulator
from myoloop.errors import BackendError


class MujocoSimulator(Simulator):
    def _start(self, gui: bool) -> None:
        if gui:
            raise BackendError("only Gazebo has a window; watch a robot on MuJoCo in RViz")
        self._divergences = self.data.warning[mujoco.mjtWarning.mjWARN_BADQACC]
        mujoco.mj_step1(self.model, self.data)

    def _integrate(self) -> None:
        mujoco.mj_step2(self.model, self.data)
        mujoco.mj_step1(self.model, self.data)
        if self._divergences.number:  # MuJoCo has put the body back at its start, as if nothing had happened
            raise self._diverged()

    def stop(self) -> None:
        """Nothing moves between writes, and nothing is held."""
