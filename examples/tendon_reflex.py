"""A reflex of one's own: like a Golgi tendon organ, it lets a muscle give way once it pulls too hard.

Run this file, or give the reflex its ROS node with `PYTHONPATH=examples myoloop up arm --reflex tendon_reflex:Tendon`.
"""

import numpy as np

import myoloop


class TendonSettings(myoloop.ReflexSettings):
    threshold: float = myoloop.setting(80.0, "N", "Above this tension, a muscle is paid out", 0, 1000)
    gain: float = myoloop.setting(0.001, "m/(N·s)", "How quickly, per newton too many", 0, 0.01)


class Tendon(myoloop.Reflex):
    name = "tendon"
    declaration = TendonSettings
    acts_in = frozenset({myoloop.Situation.ORDINARY, myoloop.Situation.RESTING})

    def update(self) -> None:
        settings, release = self.tuning[0], self.asks["release"]
        overload = self.view.motions["steady_tension"] - settings["threshold"]
        release[:] = np.clip(release + settings["gain"] * overload * self.view.dt, 0.0, 0.05)
        self.asks["yields"] = release > 0.0  # or the joint feedback would pull the limb back


if __name__ == "__main__":
    robot = myoloop.load_robot("arm")
    for when in ("never", "auto"):
        with myoloop.Loop(myoloop.open_backend("mujoco", robot), reflexes=[Tendon]) as loop:
            loop.send(myoloop.Tune("tendon", {"when": when}))
            loop.send(myoloop.JointTrajectory.to({"elbow": 1.5}, duration=1.0))
            loop.run(1.5)
            loop.backend.push([0, 0, -15], duration=6.0)
            loop.run(5.0)
            print(f"when: {when:<5}  strongest pull {loop.backend.actuators['tension'].max():.0f} N")
