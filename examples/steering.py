"""A worn arm learns its static schema, feels a steering wheel's load, and steers. Nothing senses the wheel's angle.

It runs on MuJoCo, or with `--backend=gazebo`. Options go to `myoloop up`. The schema is learned without ROS,
on MuJoCo and for the body `WORN`: change that for another body, since `--worn` would change only the one that steers.
"""

import sys
from pathlib import Path

import numpy as np

import myoloop
from myoloop.backends.scenes.wheel import Wheel, road_angles
from myoloop.cli.pictures import Backdrop, save_animation
from myoloop.learning.steering import CHANNELS, REFLEX, Steering, learn_arm
from myoloop.ros.client import private_graph
from myoloop.ros.graph_port import GraphPort
from myoloop.ros.sending import Sender

WORN, SECONDS, SCHEMA, FILM = 1, 60.0, Path("results/steering.npz"), Path("results/steering.gif")
GRAPH = ["arm", "--scene=wheel", "--backend=mujoco", f"--worn={WORN}", "--lockstep", *sys.argv[1:]]
arm, road = myoloop.load_robot("arm"), road_angles(2, SECONDS)

SCHEMA.parent.mkdir(exist_ok=True)
(schema := learn_arm(arm, WORN)).save(SCHEMA)

with private_graph([*GRAPH, f"--schema={SCHEMA}", f"--reflex={REFLEX}"]) as client:
    port = GraphPort(client, arm, CHANNELS)
    steering = Steering(port, Sender(client), schema)
    steering.take_wheel(port.order)
    steering.feel_load()
    camera, start = port.film(), port.time
    steering.follow(road, SECONDS)
    times, postures, tensions, states = camera.footage()

times -= start
wanted, angles = np.degrees([road(times), states[:, 0]])
print(f"The wheel was off by {np.sqrt(np.mean((angles - wanted) ** 2)):.1f}° RMS")
backdrop = Backdrop(Wheel(), states, "wheel (°)", {"wanted": wanted, "angle": angles}, view=(2.2, 0.3))
save_animation(arm, times, postures, tensions, FILM, backdrop=backdrop)
print(f"Saved {FILM}")
