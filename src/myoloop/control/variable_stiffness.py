"""Variable stiffness: muscles co-contract until joints, or the end effector, are as stiff as was commanded."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from myoloop.body.geometry import Geometry
from myoloop.body.robot import Robot
from myoloop.control.checks import indices, numbers
from myoloop.control.inputs import JointStiffness, OrdinaryStiffness, StiffnessCommand, TipStiffness
from myoloop.control.posture import Posture
from myoloop.control.springs import Network, Springs, joint_networks
from myoloop.control.stiffness import Stiffness
from myoloop.errors import Refused
from myoloop.jit import Bools, Floats, Ints, Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.stage import Stage, State

_PERIOD = 0.1  # s, between solutions for one network
_ACCEPTED, _REPORTED = 0.03, 0.1  # shares by which a stiffness may miss its command
_PATIENCE = 3  # solutions for which a miss must last, or have ended, before it is news
_LAGS_PER_RAMP = 5.0
_LET_GO = 1e-3  # of the grip


class VariableStiffnessSettings(Settings):
    ramp_time: float = setting(1.0, "s", "In which the tensions go 96% of the way to a new stiffness", 0.5, 30)
    settling_time: float = setting(
        3.0, "s", "For which the joint feedback still acts after a command, unless it is one of a stream", 0, 60
    )
    travel: float = setting(0.03, "rad", "The deflection for which each muscle stays a spring both ways", 0, 0.3)


class Demand(NamedTuple):
    """A checked command, or the part of one that is in force on a network.

    Attributes:
        probes: (P,) a joint's index, or N + i for the end effector along `directions[i]`.
    """

    probes: Ints
    values: Floats
    directions: Floats


class VariableStiffness(Stage):
    """Every 0.1 s, finds the tensions that give the commanded stiffnesses here. Allocation is centred on them.

    So torque always comes first, and every limit on tension stays as it is. A limb that is a spring has no joint
    feedback, and no reflex that would stiffen or relax it.

    Attributes:
        is_in_use: whether a stiffness is commanded, or still fading. Until then, this stage costs nothing.
        probes: (N + 3,) for each joint and each of the end effector's directions, the stiffness `wanted` or else 0,
            the one that can be `reached` now, and whether it `is_short` of that.
    """

    name = "variable_stiffness"
    declaration = VariableStiffnessSettings
    saved = ("probes", "_directions", "_muscles")

    def __init__(
        self,
        robot: Robot,
        geometry: Geometry,
        posture: Posture,
        stiffness: Stiffness,
        motions: Records,
        adjustments: Records,
        is_latched: Bools,
        report: Callable[[str, str], None],
        dt: float,
    ) -> None:
        """`geometry` is kept at the body's present posture by someone else."""
        super().__init__()
        self._robot, self._geometry, self._preview = robot, geometry, robot.new_geometry()
        self._posture, self._stiffness, self._motions = posture, stiffness, motions
        self._ceilings, self._is_latched, self._report = adjustments["ceiling"], is_latched, report
        self._index_of = {name: index for index, name in enumerate(robot.joint_names)}
        self._tip, self._every = len(robot.joints), max(round(_PERIOD / dt), 1)
        self.probes = records(self._tip + 3, "wanted reached", doubt=int, is_short=bool)
        self._directions = np.eye(3)
        self._muscles = records(len(robot.muscles), "target led_centre led_grip quiet settling", is_held=bool)
        self._muscles["quiet"] = np.inf

        numbered = joint_networks(robot)
        limbs = [Network(robot, numbered == number) for number in range(numbered.max() + 1)]
        self._networks: list[Network | None] = [limbs[number] for number in numbered] + [None] * 3  # of each probe
        if robot.end_effector is not None:
            postures = robot.home, robot.joint_limits.mean(axis=1)
            moves_tip = np.any([robot.posed(q).site_jacobian(robot.end_effector) != 0.0 for q in postures], axis=(0, 1))
            if moves_tip.any():
                self._networks[self._tip :] = [Network(robot, np.isin(numbered, numbered[moves_tip]))] * 3
        self._in_force: list[tuple[Network, Demand]] = []
        self.is_in_use = False
        self._ease = bind(_ease, self.tuning, dt, self._muscles, posture.paths)

    def range(self, of: str | ArrayLike, posture: ArrayLike | None = None) -> tuple[float, float]:
        """The lowest and highest stiffness of a joint by name, or of the end effector along a direction (3,).

        That is here and now, or else while bearing gravity alone at a `posture` (N,).
        """
        network, demand = self._ask(of)
        geometry, springs = self._springs(network, posture)
        return springs.range(self._loads(network, demand, geometry)[0])

    def present(self, of: str | ArrayLike) -> float:
        """That stiffness at the measured tensions, under the gains that were last in force."""
        network, demand = self._ask(of)
        springs = self._springs(network, gains=self._stiffness.muscles["stiffness"])[1]
        tension = self._motions["steady_tension"][network.muscles]
        return float(springs.at(tension, self._loads(network, demand, self._geometry))[0])

    def shortfalls(self) -> list[str]:
        """Describe each commanded stiffness that has gone out of reach."""
        return [
            f"{self._name(probe, self._directions)} is {row['reached']:.4g}, not {self._amount(probe, row['wanted'])}"
            for probe, row in enumerate(self.probes)
            if row["is_short"]
        ]

    def check(self, command: StiffnessCommand) -> Demand:
        """Refuse a command that is wrong in any posture."""
        match command:
            case OrdinaryStiffness(names):
                probes = indices("joint", names, self._index_of) if len(names) else np.arange(self._tip)
                return Demand(probes, np.zeros(len(probes)), np.eye(3))
            case JointStiffness(values):
                probes, directions = indices("joint", list(values := dict(values)), self._index_of), np.eye(3)
                wanted = numbers("a joint's stiffness", list(values.values()), probes.shape)
            case TipStiffness(value, None):
                if not isinstance(value, Mapping):
                    raise Refused('name the axes, as in {"z": 300}, or give one stiffness and a direction `along`')
                probes, directions = self._tip + indices("axis", list(value), {"x": 0, "y": 1, "z": 2}), np.eye(3)
                wanted = numbers("the end effector's stiffness", list(value.values()), probes.shape)
            case TipStiffness(value, along):
                probes, directions = np.array([self._tip]), _directions(along)
                wanted = numbers("the stiffness along a direction", value, ())[None]  # type: ignore[arg-type]
        if not (wanted > 0.0).all():
            raise Refused("a stiffness must be above 0")
        self._by_network(demand := Demand(probes, wanted, directions))
        return demand

    def muscles_of(self, demand: Demand) -> Ints:
        return np.concatenate([network.muscles for network, _ in self._by_network(demand)])

    def obey(self, demand: Demand, posture: Floats) -> None:
        """Put a demand in place of those on its limbs, or refuse one that is out of reach at the `posture` (N,)."""
        parts, settling_time = self._by_network(demand), self.tuning["settling_time"][0]
        for network, part in parts:
            geometry, springs = self._springs(network, posture)
            loads = self._loads(network, part, geometry)
            reached = springs.solve(loads, part.values)[1]
            if not (np.abs(reached / part.values - 1.0) <= _ACCEPTED).all():
                raise Refused(self._explain(part, springs, loads, reached))
        for network, part in parts:
            muscles, held = network.muscles, self._muscles
            self._drop(muscles, sparing=part.probes)
            self.probes["wanted"][part.probes] = part.values
            held["settling"][muscles[held["quiet"][muscles] > settling_time]] = settling_time
            held["quiet"][muscles] = 0.0
            if part.probes[0] >= self._tip:
                self._directions[:] = part.directions
        self._list_demands()

    def withdraw(self, muscles: Ints) -> bool:
        """Ease the limbs of these muscles back to ordinary control. Return whether any had a commanded stiffness."""
        if had_any := bool(self._in_force) and self._drop(muscles):
            self._list_demands()
        return had_any

    def let_go(self) -> None:
        """Drop every demand. What is left of the co-contraction will ease out once the robot is active."""
        self.probes[:], self._muscles["is_held"], self._in_force = 0, False, []
        for centre in self._muscles["led_centre"], self._posture.paths["centre"]:
            np.clip(self._motions["steady_tension"], 0.0, centre, out=centre)

    def update(self, tick: int) -> None:
        if (turn := tick % self._every) < len(self._in_force):
            for network, demand in self._in_force[turn :: self._every]:
                self._solve(network, demand)
        self.is_in_use = self._ease()

    def rehearse(self) -> None:
        """Compile the kernels that are not bound. It leaves a state that is fit for a spare controller only."""
        for probe, network in enumerate(self._networks[: self._tip]):
            if network and not network.obstacle:
                self._solve(network, Demand(np.array([probe]), np.ones(1), self._directions))
                break

    def restore(self, state: State) -> None:
        super().restore(state)
        self._list_demands()
        self.is_in_use = bool(state["is_in_use"])

    def save(self) -> State:
        return super().save() | {"is_in_use": np.array(self.is_in_use)}

    def _solve(self, network: Network, demand: Demand) -> None:
        geometry, springs = self._springs(network)
        loads = self._loads(network, demand, geometry)
        tension, reached = springs.solve(loads, demand.values)
        if _keep(network.muscles, tension, demand.probes, reached, self._muscles, self.probes):
            if self.probes["is_short"][demand.probes].any():
                self._report("warning", f"the stiffness gives way: {self._explain(demand, springs, loads, reached)}")
            else:
                self._report("info", "the commanded stiffness is within reach again")

    def _springs(
        self, network: Network, posture: ArrayLike | None = None, gains: Floats | None = None
    ) -> tuple[Geometry, Springs]:
        geometry, torque = self._geometry, self._posture.torque
        if posture is not None:
            geometry, (still, torque) = self._preview, np.zeros((2, self._tip))
            geometry.update(numbers("the posture", posture, still.shape))
            geometry.inverse_dynamics(still, still, torque)
        gains = self._stiffness.posture_stiffness if gains is None else gains
        ceilings = np.where(self._is_latched, 0.0, self._ceilings)
        return geometry, network.posed(geometry, torque, gains, ceilings, self.tuning["travel"][0])

    def _loads(self, network: Network, demand: Demand, geometry: Geometry) -> Floats:
        """(P, n) the torques of a unit load on each probe."""
        if self._robot.end_effector is None or demand.probes[0] < self._tip:
            return 1.0 * (demand.probes[:, None] == network.joints)
        jacobian = geometry.site_jacobian(self._robot.end_effector)
        return demand.directions[demand.probes - self._tip] @ jacobian[:, network.joints]

    def _ask(self, of: str | ArrayLike) -> tuple[Network, Demand]:
        return self._by_network(self.check(JointStiffness({of: 1}) if isinstance(of, str) else TipStiffness(1, of)))[0]

    def _by_network(self, demand: Demand) -> list[tuple[Network, Demand]]:
        places: dict[Network, list[int]] = {}
        for place, probe in enumerate(demand.probes.tolist()):
            if (network := self._networks[probe]) is None:
                raise Refused(f"robot {self._robot.name} has no `end_effector` that its joints move")
            if network.obstacle:
                raise Refused(f"{self._name(probe, demand.directions)} has no variable stiffness: {network.obstacle}")
            places.setdefault(network, []).append(place)
        return [(net, Demand(demand.probes[at], demand.values[at], demand.directions)) for net, at in places.items()]

    def _drop(self, muscles: Ints, sparing: Sequence[int] | Ints = ()) -> bool:
        is_named = np.zeros(len(self._muscles), bool)
        is_named[muscles] = True
        dropped = [p for net, demand in self._in_force if is_named[net.muscles].any() for p in demand.probes.tolist()]
        for probe in set(dropped).difference(sparing):
            self.probes[probe] = 0
        return bool(dropped)

    def _list_demands(self) -> None:
        probes = np.flatnonzero(self.probes["wanted"])
        self._in_force = self._by_network(Demand(probes, self.probes["wanted"][probes], self._directions))
        self._muscles["is_held"] = False
        for network, _ in self._in_force:
            self._muscles["is_held"][network.muscles] = self.is_in_use = True

    def _explain(self, demand: Demand, springs: Springs, loads: Floats, reached: Floats) -> str:
        """Blame the stiffness that is missed by most."""
        worst = np.abs(np.log(reached / demand.values)).argmax()
        probe, wanted, (lowest, highest) = demand.probes[worst], demand.values[worst], springs.range(loads[worst])
        text = f"{self._amount(probe, wanted)} is out of reach for {self._name(probe, demand.directions)}"
        text += f", which can have {lowest:.4g} to {self._amount(probe, highest)} in that posture"
        if len(loads) > 1 and lowest < wanted < highest:
            return f"{text}, but about {reached[worst]:.4g} beside the other stiffnesses"
        return text

    def _name(self, probe: int, directions: Floats) -> str:
        if probe < self._tip:
            return self._robot.joint_names[probe]
        return "the end effector along ({:.2g}, {:.2g}, {:.2g})".format(*directions[probe - self._tip])

    def _amount(self, probe: int, value: float) -> str:
        is_angle = probe < self._tip and self._robot.layout.coordinates.is_angle[probe]
        return f"{value:.4g} {'N·m/rad' if is_angle else 'N/m'}"


def _directions(along: Any) -> Floats:
    directions, given = np.eye(3), numbers("a direction", along, (3,))
    if np.ndim(along) == 0 or not given.any():
        raise Refused("a direction is three numbers, which are not all 0")
    given /= np.abs(given).max()  # or the norm might overflow
    directions[0] = given / np.linalg.norm(given)
    return directions


@inner_kernel
def _keep(muscles: Ints, tension: Floats, chosen: Ints, reached: Floats, states: Records, probes: Records) -> bool:
    """Store a solution. Return whether a stiffness has gone out of reach, or has come back."""
    for index, muscle in enumerate(muscles):
        if np.isfinite(tension[index]):
            states[muscle].target = tension[index]
    is_news = False
    for index in range(len(chosen)):
        probe = probes[chosen[index]]
        probe.reached = reached[index]
        misses = not abs(probe.reached / probe.wanted - 1.0) <= (_ACCEPTED if probe.is_short else _REPORTED)
        probe.doubt = probe.doubt + 1 if misses != probe.is_short else 0
        if probe.doubt >= _PATIENCE:
            probe.is_short, probe.doubt, is_news = misses, 0, True
    return is_news


@inner_kernel
def _ease(tuning: Records, dt: float, states: Records, paths: Records) -> bool:
    """Two lags in a row, so that no tension starts with a jerk. Return whether any muscle is still concerned."""
    share, is_in_use = dt / (dt + tuning[0].ramp_time / _LAGS_PER_RAMP), False
    for index, state in enumerate(states):
        path = paths[index]
        if state.is_held or path.grip > _LET_GO:
            state.led_centre += share * (state.is_held * state.target - state.led_centre)
            state.led_grip += share * (state.is_held - state.led_grip)
            path.centre += share * (state.led_centre - path.centre)
            path.grip += share * (state.led_grip - path.grip)
            state.quiet, state.settling, is_in_use = state.quiet + dt, max(state.settling - dt, 0.0), True
        elif path.grip > 0.0:
            path.centre = path.grip = state.led_centre = state.led_grip = state.target = 0.0
            state.quiet = np.inf
        path.is_spring = state.is_held and state.settling == 0.0
    return is_in_use
