"""Without ROS: a worn arm reaches for a point, is handed a weight, and is stopped and lowered."""

import myoloop

robot = myoloop.load_robot("arm")
simulator = myoloop.open_backend("mujoco", robot, worn=1)  # or "gazebo"


def report(moment: str) -> None:
    hand = robot.tip_position(simulator.true_joints()).round(3)
    print(f"{moment:<12} hand at {hand} m, strongest pull {simulator.actuators['tension'].max():.0f} N")


with myoloop.Loop(simulator) as loop:  # leaving the block lowers the arm
    loop.send(myoloop.TargetPoint([0.4, 0.3, 0.8], duration=1.5))
    loop.run(2.0)
    report("Reached")

    simulator.attach_payload(0.5)
    loop.run(3.0)
    report("Holding")

    loop.send(myoloop.Stop())
    try:
        loop.send(myoloop.JointTrajectory.to({"elbow": 0.5}))
    except myoloop.Refused as refusal:
        print(f"Refused: {refusal}")
report("Lowered")
