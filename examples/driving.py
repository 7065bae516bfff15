"""One worn robot, with an arm on the wheel and a foot on the pedal, stops a car at a junction and turns left.

It runs on MuJoCo, or with `--backend=gazebo`. Options go to `myoloop up`. Both schemas are learned without ROS,
on MuJoCo and for the body `WORN`: change that for another body, since `--worn` would change only the one that drives.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import ImageDraw

import myoloop
from myoloop.backends.scenes.car import Car
from myoloop.cli.pictures import Backdrop, save_animation
from myoloop.learning import pedalling, steering
from myoloop.learning.driving import CHANNELS, JUNCTION, STOP_LINE, STOP_TIME, drive, write_driver
from myoloop.learning.dynamic.port import LoopPort
from myoloop.ros.client import private_graph
from myoloop.ros.graph_port import GraphPort
from myoloop.ros.sending import Sender

WORN, ROBOT, SCHEMA, FILM = 1, Path("results/driver.yaml"), Path("results/driver.npz"), Path("results/driving.gif")
GRAPH = [str(ROBOT), "--scene=car", "--backend=mujoco", f"--worn={WORN}", "--lockstep", *sys.argv[1:]]
CAPTIONS = {0: "To the junction", 10: "Stopping", 19: "Turning left", 28: "Driving on"}


def draw_map(picture, row):
    def pixels(points):
        return ([225, 410] + np.reshape(points, (-1, 2)) * [2, -2]).ravel().tolist()

    draw, (x, y) = ImageDraw.Draw(picture), JUNCTION.poses[-1, :2]
    draw.line(pixels([0, 2, x + 12, 2]), "#39404e", 16)
    draw.line(pixels([x - 2, -10, x - 2, y]), "#39404e", 16)
    draw.line(pixels([STOP_LINE, -2, STOP_LINE, 2]), "white", 2)
    draw.line(pixels(states[: row + 1, 3:5]), "#6fe8d0")
    draw.circle(pixels(states[row, 3:5]), 3, "#ffd84d")


write_driver(ROBOT)
driver = myoloop.load_robot(ROBOT)
(static := steering.learn_arm(driver, WORN)).save(SCHEMA)
with myoloop.Loop(myoloop.open_backend("mujoco", driver, worn=WORN, scene="pedal")) as loop:
    dynamic = pedalling.learn_pedal(LoopPort(loop, pedalling.CHANNELS), driver)

with private_graph([*GRAPH, f"--schema={SCHEMA}", f"--reflex={steering.REFLEX}"]) as client:
    port = GraphPort(client, driver, CHANNELS)
    arm = steering.Steering(port, Sender(client), static)
    arm.take_wheel(port.order)
    arm.feel_load()
    foot = pedalling.Pedalling(port, dynamic)
    camera, start = port.film(), port.time
    drive(port, JUNCTION, arm, foot)
    times, postures, tensions, states = camera.footage()

times -= start
along, left, _ = np.transpose([JUNCTION.locate(pose) for pose in states[:, 3:]])
print(f"It stopped {np.interp(STOP_TIME, times, along) - STOP_LINE:+.2f} m from the line")
print(f"It kept within {np.abs(left).max():.2f} m of its route")
backdrop = Backdrop(
    Car(), states, "", {"speed (m/s)": states[:, 1], "wheel (rad)": states[:, 2]}, (1.9, 0.25), draw_map
)
save_animation(driver, times, postures, tensions, FILM, CAPTIONS, backdrop=backdrop)
print(f"Saved {FILM}")
