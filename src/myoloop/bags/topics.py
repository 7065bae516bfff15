"""The graph's topics as a bag holds them: their names, and what the fields of each `JointState` mean."""

from myoloop.bags import ticks

MUSCLES, CURRENTS, TEMPERATURES = "muscle_states", "muscle_currents", "muscle_temperatures"
ESTIMATES, ENCODERS = "joint_states", "joint_encoders"
COMMANDED, TRUTH = "commanded/joint_states", "ground_truth/joint_states"
COMMANDED_MUSCLES, CONTACTS = "commanded/muscle_states", "contact_forces"
ACTIVATIONS = "commanded/activations"
TARGET_FORCE, PREDICTED_FORCE = "target_force", "predicted/force"
SCENE_ORDERS, TRUE_SCENE = "simulator/scene", "ground_truth/scene"
REFLEXES, SENSORS = "reflexes/", "sensors/"  # and the name of one
FORCE = SENSORS + "force"
DIAGNOSTICS, DIAGNOSTIC_ARRAY = "/diagnostics", "diagnostic_msgs/msg/DiagnosticArray"

JOINT_UNIT = "rad or m"  # as the joint turns or slides
_LENGTH, _TENSION, _CURRENT = ("length", "m"), ("tension", "N"), ("current", "A or activation")
_HOUSING, _LEVEL = ("housing", "degC"), ("level", "0 to 1")
_OF_JOINTS = {"position": ("position", JOINT_UNIT), "velocity": ("velocity", f"{JOINT_UNIT}/s")}
_SPRINGS = {"position": _LENGTH, "velocity": ("stiffness", "N/m"), "effort": ("bias", "N")}
_AGES = {"position": ("age", "s"), "effort": ("valid", "0 or 1")}
_MEANINGS = {
    MUSCLES: {"position": _LENGTH, "velocity": ("velocity", "m/s"), "effort": _TENSION},
    CURRENTS: {"effort": _CURRENT},
    TEMPERATURES: {"position": _HOUSING, "effort": ("core", "degC")},
    REFLEXES: {"position": ("let out", "m"), "velocity": ("taken away", "0 to 1"), "effort": ("cap", "N")},
    "joint_uncertainty": {"position": ("sigma", JOINT_UNIT)},
    "stiffness_states": {
        field: (f"{word} stiffness", "N m/rad or N/m")
        for field, word in (("position", "lowest"), ("velocity", "highest"), ("effort", "present"))
    },
    ACTIVATIONS: {"position": ("level passed", "0 to 1"), "effort": _LEVEL},
    "commanded/contractions": {"effort": _LEVEL},
    "muscle_commands/length": _SPRINGS,
    COMMANDED_MUSCLES: _SPRINGS,
    CONTACTS: {"effort": ("force", "N")},
    "muscle_commands/tension": {"effort": _TENSION},
    "muscle_commands/current": {"effort": ("current", "A")},
    "muscle_commands/activation": {"effort": _LEVEL},
    "muscle_commands/contraction": {"effort": _LEVEL},
    "muscle_commands/twitch": {"effort": _LEVEL},
    "recorded/contractions": {"effort": _LEVEL},
    ticks.MUSCLE_READINGS: {"position": _LENGTH, "effort": _TENSION},
    ticks.MOTOR_READINGS: {"position": _HOUSING, "effort": _CURRENT},
    ticks.MUSCLE_COMMANDS: {"effort": _CURRENT},
    ticks.TICKS: {"position": ("", "")},
    "recorded/channels": {"position": ("", "")},
    "recorded/latched": {"effort": ("latched", "0 or 1")},
    "recorded/muscle_reading_ages": _AGES,
    "recorded/joint_reading_ages": _AGES,
} | dict.fromkeys(
    (ESTIMATES, ENCODERS, COMMANDED, TRUTH, "recorded/joint_readings", "recorded/servo_commands"), _OF_JOINTS
)


def meaning(topic: str, field: str) -> tuple[str, str]:
    """Return the quantity and its unit. On a topic that is not ours, they are the field's name and nothing."""
    return _MEANINGS.get(REFLEXES if topic.startswith(REFLEXES) else topic, {}).get(field, (field, ""))
