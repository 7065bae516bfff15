"""A worn arm without encoders misses a can, learns its body, reaches the can, loses a muscle, and reaches it again.

After Kawaharazuka et al., Fig. 9a and 9b. Options go to `myoloop up`: try `--worn 2`, `--gui` or `--fast`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import String

import myoloop
from myoloop.cli.pictures import save_animation
from myoloop.learning.babbling import Babbler
from myoloop.ros.client import private_graph, trajectory_message
from myoloop.ros.messages import to_seconds
from myoloop.ros.tracking import resampled

CAN = [0.42, 0.25, 0.85]  # m, in the base's frame
ROUNDS = 6  # of the learner, each on 10 s of babbling
LOST_MUSCLE = "biceps"  # which bears most of the forearm's weight
SCHEMA_ONLY = ["-p", "marker.max_correction:=0.0"]  # or the estimator would learn from the marker too

robot, captions, noise = myoloop.load_robot("arm"), {}, np.random.default_rng(0)


def now():
    return to_seconds(truth[-1].header.stamp)


def wait(seconds):
    end = now() + seconds
    client.wait_for("time to pass", lambda: now() >= end)
    if reason := client.diagnostic("state")["stop_reason"] or client.diagnostic("commands")["last_refusal"]:
        sys.exit(reason)
    if "has ended" in (news := client.statuses["schema"].message):
        sys.exit(news)


def move(names, seconds, posture):
    client.publish("joint_trajectory", trajectory_message(names, [seconds], [posture]))
    wait(seconds + 0.2)


def reach(when):
    """The marker is hidden, so the arm has only its muscles' sensors to go by. The truth is for scoring."""
    captions[now()] = f"{when}: reaching for the can"
    client.publish("target_point", PointStamped(point=Point(x=CAN[0], y=CAN[1], z=CAN[2])))
    wait(5.0)
    miss = np.linalg.norm(robot.tip_position(truth[-1].position) - CAN)
    captions[now()] = f"{when}: {1000 * miss:.1f} mm off"
    print(f"{when}: {1000 * miss:.1f} mm off", flush=True)
    wait(2.0)


def film_marker(tip):
    """Stand in for a camera, with 2 mm of noise at 33 Hz."""
    if round(100 * to_seconds(tip.header.stamp)) % 3 == 0:
        x, y, z = noise.normal([tip.point.x, tip.point.y, tip.point.z], 0.002)
        marker.publish(PointStamped(header=tip.header, point=Point(x=x, y=y, z=z)))


with (
    tempfile.TemporaryDirectory() as folder,
    private_graph(["arm", "--worn=1", f"--learn={folder}/arm.npz", *sys.argv[1:]], SCHEMA_ONLY) as client,
):
    truth, muscles = (client.record(JointState, topic) for topic in ("ground_truth/joint_states", "muscle_states"))
    marker, scissors = client.publisher(PointStamped, "marker/point"), client.publisher(String, "simulator/break_wire")
    client.wait_for("the learner", lambda: "learning" in client.statuses)
    reach("Before learning")

    captions[now()] = "Babbling, with a marker on the hand"
    camera = client.node.create_subscription(PointStamped, "tip_position", film_marker, 10)
    moves = Babbler(robot).moves()
    move(robot.joint_names, 3.0, robot.home)
    while int(client.diagnostic("learning")["rounds"]) < ROUNDS:
        babble = next(moves)
        move(babble.names, babble.times[0], babble.positions[0])
    move(robot.joint_names, 3.0, robot.home)
    client.node.destroy_subscription(camera)
    reach("After learning")

    captions[now()] = f"The wire of {LOST_MUSCLE} breaks"
    scissors.publish(String(data=LOST_MUSCLE))
    client.wait_for("the robot to notice", lambda: client.diagnostic("state")["latched"])
    move(robot.joint_names, 4.0, robot.home)
    reach(f"Without {LOST_MUSCLE}")

times, film = np.arange(min(captions), now(), 0.02), Path("results/reach_can.gif")
postures = resampled(truth, "position", robot.joint_names, times)
save_animation(robot, times, postures, resampled(muscles, "effort", robot.muscle_names, times), film, captions, CAN)
print(f"Saved {film}")
