import copy
import subprocess
import sys

from myoloop import Loop, MujocoSimulator, load_robot

# In a process of its own, where no other test has compiled anything.
EVERY_INPUT = """
import gc, numba
from myoloop import *

robot = load_robot("arm")
loop = Loop(MujocoSimulator(robot))
kernels = [thing for thing in gc.get_objects() if isinstance(thing, numba.core.dispatcher.Dispatcher)]
before = [len(kernel.overloads) for kernel in kernels]
joints, muscles, home = robot.joint_names, robot.muscle_names, robot.home
for command in [
    JointTrajectory(joints, [0, 0.5, 1], [home] * 3),
    JointTrajectory(joints, [0, 0.5, 1], [home] * 3, 0, 0, start=0.5),
    JointTrajectory(joints[:1], [0.5, 1], [home[:1]] * 2, 0, start=0.45),
    JointTrajectory.to({"elbow": 1}),
    TargetPoint([0.4, 0.3, 0.8]),
    Lengths(muscles, loop.readings.muscles["length"]),
    Currents(muscles, 0.3),
    Tune("stiffness", {"stiffness": 9000}),
    Stop(),
    Reset(),
]:
    loop.send(command)
    loop.run(0.2)
    loop.controller.posture.feasible
loop.release()
loop.enable()
print(len(kernels) > 50, [kernel.__name__ for kernel, count in zip(kernels, before) if len(kernel.overloads) > count])
"""


def test_nothing_is_compiled_once_the_loop_has_started():
    result = subprocess.run([sys.executable, "-c", EVERY_INPUT], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "True []"


def test_a_backend_may_bring_new_arrays_on_every_tick():
    reusing, copying = (Loop(MujocoSimulator(load_robot("arm"), noise=0)) for _ in range(2))
    for _ in range(20):
        reusing.step()
        copying.backend.write(copying.controller.tick(copy.deepcopy(copying.backend.read())))
    assert (copying.controller.drive.muscles == reusing.controller.drive.muscles).all()
