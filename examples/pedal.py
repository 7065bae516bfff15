"""A worn ankle practises on a car's pedal, and then follows a town's speeds by planning on its dynamic schema.

It runs on MuJoCo, or with `--backend=gazebo`. Options go to `myoloop up`.
"""

import sys
from pathlib import Path

import numpy as np

import myoloop
from myoloop.backends.scenes.pedal import Pedal, town_speeds
from myoloop.cli.pictures import Backdrop, save_animation
from myoloop.learning.pedalling import CHANNELS, Pedalling, learn_pedal
from myoloop.ros.client import private_graph
from myoloop.ros.graph_port import GraphPort

SECONDS, FILM = 60.0, Path("results/pedal.gif")
GRAPH = ["ankle", "--scene=pedal", "--backend=mujoco", "--worn=1", "--lockstep", *sys.argv[1:]]
ankle, speeds = myoloop.load_robot("ankle"), town_speeds(2, SECONDS)

with private_graph(GRAPH) as client:
    port = GraphPort(client, ankle, CHANNELS)
    print("Practising for eight minutes of the robot's time", flush=True)
    foot = Pedalling(port, learn_pedal(port, ankle))
    foot.drive(np.zeros_like, 12.0)  # to a stop
    camera, start = port.film(), port.time
    foot.drive(speeds, SECONDS)
    times, postures, tensions, states = camera.footage()
    foot.let_go()  # or the foot would hold the pedal, and the car drive on

times -= start
print(f"The speed was off by {np.sqrt(np.mean((states[:, 1] - speeds(times)) ** 2)):.3f} m/s RMS")
backdrop = Backdrop(Pedal(), states, "m/s", {"wanted": speeds(times), "speed": states[:, 1]})
save_animation(ankle, times, postures, tensions, FILM, backdrop=backdrop)
print(f"Saved {FILM}")
