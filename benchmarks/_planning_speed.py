"""The time to a plan for `hand`: against eager torch, and beside the robot as it runs in real time."""

import time

import numpy as np
from _eager_planning import EagerPlanner
from _grasp import CHANNELS, HAND, begin_holding, disturbances, grasp, holding
from trajectory_msgs.msg import JointTrajectory

import myoloop
from myoloop.backends.scenes.grasp import THINGS
from myoloop.learning.dynamic.port import LoopPort
from myoloop.ros.client import private_graph
from myoloop.ros.graph_port import GraphPort
from myoloop.ros.plan_messages import goal_message, send_goal
from myoloop.schema.dynamic import load_dynamic

COMPARED, LIVE = 50, 30.0  # periods with each object, and s


def against_torch(path, seed):
    """Both plan every period of a hold, each from its own last plan. Ours is the one carried out."""
    schema, rows = load_dynamic(path, HAND), []
    with myoloop.Loop(myoloop.open_backend("mujoco", HAND, worn=seed, scene="grasp")) as loop:
        port, scene = LoopPort(loop, CHANNELS), loop.backend.scene
        for index, name in enumerate(THINGS):
            planner, goal, pushes = begin_holding(port, scene, schema, name, [seed, index])
            eager = EagerPlanner(planner, port.read("contact"))
            for push in pushes[:COMPARED]:
                if push and scene.held:
                    scene.act(push)
                began = time.process_time()
                command = planner.plan(port.time, goal)
                rows.append([planner.value, time.process_time() - began, *eager.plan(port.time, goal)])
                port.step(command)
                planner.follower.update(port.command, port.reading)
    cost, seconds, eager_cost, eager_seconds = np.mean(rows, axis=0)
    return {"plan_speedup": eager_seconds / seconds, "plan_cost_ratio": cost / eager_cost, "plan_ms": 1e3 * seconds}


def beside_the_robot(path, seed):
    with private_graph(["hand", "--scene=grasp", f"--worn={seed}", f"--plan={path}"]) as client:
        port = GraphPort(client, HAND, CHANNELS)
        send_goal(client, JointTrajectory())  # which waits for the planner
        grasp(port, port.order, "can")
        times, angles, _ = disturbances(seed, LIVE)
        targets, weights = holding(port, angles)
        send_goal(client, goal_message(targets, times, weights))
        for _ in times:
            port.wait()
        send_goal(client, JointTrajectory())  # after which its counts are final
        told = client.diagnostic("planning")
    periods = max(len(times), sum(int(told[key]) for key in ("plans", "late", "failed")))
    return {"plans_in_time_pct": 100 * int(told["plans"]) / periods, "plan_max_ms": float(told["plan_max_ms"])}
