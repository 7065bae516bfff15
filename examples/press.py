"""A worn leg with noisy muscles is strapped to a force sensor. It is swept, and then presses by two rules.

It runs in real time, for about three minutes, on Gazebo or with --backend=mujoco. Options go to `myoloop up`.
"""

import sys
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Vector3, Wrench, WrenchStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

import myoloop
from myoloop.backends.scenes.press import Press
from myoloop.cli.pictures import Backdrop, save_animation
from myoloop.learning.recruitment.sweep import Sweeper
from myoloop.ros.client import private_graph
from myoloop.ros.footage import Camera
from myoloop.ros.held_graph import HeldGraph
from myoloop.ros.messages import to_seconds

CURVES, FILM = Path("results/leg_curves.npz"), Path("results/press.gif")
GRAPH = ["leg", "--scene=press", "--worn=1", "--motor-noise=0.05", *sys.argv[1:]]
LEG = myoloop.load_robot("leg")
FORCES = [(20 * np.sin(turn + 0.7), 0.0, 100 * np.cos(turn)) for turn in np.arange(12) * np.pi / 6]  # N, within reach

with private_graph(GRAPH) as client:
    sweep = Sweeper(LEG, levels=9).run(HeldGraph(client, LEG, "sensors/force"))
CURVES.parent.mkdir(exist_ok=True)
sweep.fit().save(CURVES)

with private_graph([*GRAPH, f"--press={CURVES}"]) as client:
    targets, readings = client.publisher(WrenchStamped, "target_force"), client.record(WrenchStamped, "sensors/force")
    camera, captions = Camera(client.node, LEG, 0.05), {}

    def run_until(time):
        client.wait_for("the robot's clock", lambda: now() >= time)
        camera.poll()

    def now():
        return to_seconds(readings[-1].header.stamp)

    def forces(messages):
        return np.array([[getattr(message.wrench.force, axis) for axis in "xyz"] for message in messages])

    for rule in ("deterministic", "probabilistic"):
        setting = Parameter("press.rule", value=rule).to_parameter_msg()
        client.call(SetParameters, "press/set_parameters", parameters=[setting])
        captions[now()], errors = f"The {rule} rule", []
        for x, y, z in FORCES:
            for _ in range(12):  # a force is a stream, which expires unless it is repeated
                targets.publish(WrenchStamped(wrench=Wrench(force=Vector3(x=x, y=y, z=z))))
                run_until(now() + 0.1)
            errors.append(forces(readings[-30:]).mean(axis=0) - (x, y, z))
        print(f"{rule}: a mean squared error of {np.square(errors).sum(axis=1).mean():.1f} N²")
    status = client.diagnostic("force")
    print(f"{status['accepted']} commands were taken, and {status['refused']} refused. {status['last_refusal']}")
    times, postures, tensions, states = camera.footage()

read_at = [to_seconds(message.header.stamp) for message in readings]
curves = {f"F{axis}": np.interp(times, read_at, force) for axis, force in zip("xyz", forces(readings).T, strict=True)}
save_animation(LEG, times, postures, tensions, FILM, captions, backdrop=Backdrop(Press(), states, "N", curves))
print(f"Saved {FILM}")
