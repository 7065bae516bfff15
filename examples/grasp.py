"""A worn hand practises on five objects, then names each and keeps its grip while it is swayed and pushed.

It runs on MuJoCo alone, since Gazebo gives no contact forces here. The first run practises and trains, which takes a
few minutes, and saves the schema for the next: delete that for another body. Options go to `myoloop up`.
"""

import sys
from pathlib import Path

import numpy as np
from hand_moves import CHANNELS, HAND, disturbances, grasp, holding, practice
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from myoloop.backends.scenes.grasp import THINGS, Grasp
from myoloop.cli.pictures import Backdrop, save_animation
from myoloop.ros.client import private_graph
from myoloop.ros.graph_port import GraphPort
from myoloop.ros.plan_messages import goal_message, send_goal
from myoloop.schema.dynamic import train_dynamic

SCHEMA, FILM = Path("results/hand.npz"), Path("results/grasp.gif")
GRAPH = ["hand", "--scene=grasp", "--worn=1", "--lockstep", *sys.argv[1:]]

if not SCHEMA.exists():
    with private_graph(GRAPH) as client:
        port = GraphPort(client, HAND, CHANNELS)
        traces = list(practice(port, port.order, 600.0))
    SCHEMA.parent.mkdir(exist_ok=True)
    train_dynamic(HAND, traces).save(SCHEMA)

with private_graph([*GRAPH, f"--plan={SCHEMA}"]) as client:
    port, captions, traces = GraphPort(client, HAND, CHANNELS), {}, []
    send_goal(client, JointTrajectory())  # no goal: this waits for the planner
    camera, labels = port.film(), []
    client.node.create_subscription(String, "planner/label", labels.append, 10)
    for seed, name in enumerate(THINGS):
        start = port.time
        grasp(port, port.order, name)
        times, angles, pushes = disturbances(seed, 8.0)
        targets, weights = holding(port, angles)
        label = labels[-1].data
        captions |= {start: "Grasping", port.time: f"It takes this for the {label}"}
        traces.append(port.take())
        send_goal(client, goal_message(targets, times, weights))
        for push in pushes:
            if push:
                port.order(push)
            port.wait()
        send_goal(client, JointTrajectory())
        traces.append(port.take())
        forces = traces[-1].of("contact")
        print(f"{name}: named {label}, and held to {np.sqrt(np.mean((forces - forces[0]) ** 2)):.2f} N RMS")
    times, postures, tensions, states = camera.footage()

read_at, forces = np.hstack([trace.times for trace in traces]), np.vstack([trace.of("contact") for trace in traces])
curves = {name: np.interp(times, read_at, force) for name, force in zip(HAND.contact_names, forces.T, strict=True)}
backdrop = Backdrop(Grasp(), states, "N", curves, view=(0.9, 0.25))
save_animation(HAND, times, postures, tensions, FILM, captions, backdrop=backdrop)
print(f"Saved {FILM}")
