"""The cloth itself: a MuJoCo flex in a model of its own, whose step is longer than the robot's."""

import mujoco
import numpy as np

from myoloop.jit import Floats, Ints, bind, inner_kernel

SIDE, MASS = 0.5, 0.05  # m and kg: 200 g/m², as a cotton tablecloth is
ROWS, COLUMNS = 9, 7  # of vertices. The first row is clipped to the hanger.
STEP = 0.005  # s
TABLE_CENTRE, TABLE_HALVES = np.array([0.72, 0.2, 0.48]), np.array([0.3, 0.4, 0.02])  # m, of its top as a box
TABLE_HEIGHT = TABLE_CENTRE[2] + TABLE_HALVES[2]

_CELLS = np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS)[:-1, :-1].ravel()
FACES = np.array(  # (F, 3) the diagonals alternate, or the cloth would fold more readily to one side
    [
        [[0, COLUMNS, 1], [1, COLUMNS, COLUMNS + 1]] if cell % 2 else [[0, COLUMNS + 1, 1], [0, COLUMNS, COLUMNS + 1]]
        for cell in _CELLS
    ]
    + _CELLS[:, None, None]
).reshape(-1, 3)

_MASSES = MASS * np.bincount(FACES.ravel())[:, None] / FACES.size  # a third of each face's
_THICKNESS, _FRICTION = 0.004, 0.4
_RIGIDITY, _RELAXATION, _BENDING_ONLY = 5e-5, 0.02, 1  # N·m and s: a strip sags at about 3 cm
_CLIP_MASS = 0.006  # kg, its share of the hanger: heavier, and a snag would pull harder than the hand can follow
_DRAG = 0.5 * 1.2 * 1.2  # ½·ρ·C of a flat plate across the wind, in kg/m³
_GATHER_TIME, _GATHER_RATE = 0.5, 14.0  # s and rad/s
_HEAP_CORNERS, _HEAP_SIGMA = ([0.46, 0.1, 0.52], [0.53, 0.3, 0.54]), [0.03, 0.06, 0.01]  # m


class Sheet:
    """A square that does not stretch, with air drag and friction, over a table and a floor.

    Attributes:
        points, velocities: (ROWS·COLUMNS, 3) of its vertices, in the base's frame.
    """

    def __init__(self) -> None:
        self._model = _model()
        self._data = data = mujoco.MjData(self._model)
        self.points, self.velocities, self._forces, self._reactions = (
            values.reshape(-1, 3) for values in (data.qpos, data.qvel, data.qfrc_applied, data.qfrc_constraint)
        )
        self._drag = bind(_drag, FACES, self.points, self.velocities, self._forces)
        self._heap, self._gathering = np.zeros_like(self.points), 0.0

    def hold_out(self, clips: Floats, towards: Floats) -> None:
        """Put it at rest and flat, from the (COLUMNS, 3) clips along a unit vector."""
        self.points[:] = (clips + np.linspace(0, SIDE, ROWS)[:, None, None] * towards).reshape(-1, 3)
        self.velocities[:] = self._data.qacc_warmstart[:] = 0.0

    def gather(self, random: np.random.Generator) -> None:
        """Over the next steps, bunch it into a random heap at the table's near edge, as two hands would."""
        self._heap[:] = random.normal(random.uniform(*_HEAP_CORNERS), _HEAP_SIGMA, self.points.shape)
        self._gathering = _GATHER_TIME

    def step(self, clips: Floats, velocities: Floats) -> Floats:
        """Advance by `STEP`, given the clips' (COLUMNS, 3) places and velocities. Return its pull on each, in N."""
        self.points[:COLUMNS], self.velocities[:COLUMNS] = clips, velocities
        self._drag()
        if self._gathering > 0:
            self._gathering -= STEP
            wanted = _GATHER_RATE**2 * (self._heap - self.points) - 2 * _GATHER_RATE * self.velocities
            self._forces += _MASSES * wanted
        mujoco.mj_step(self._model, self._data)
        return self._reactions[:COLUMNS] + self._forces[:COLUMNS] + _MASSES[:COLUMNS] * self._model.opt.gravity


def _model() -> mujoco.MjModel:
    """Each vertex slides along the base's axes from its origin, so `qpos` lists their places."""
    spec, firm = mujoco.MjSpec(), [2 * STEP, 1.0]
    spec.option.timestep, spec.option.jacobian = STEP, mujoco.mjtJacobian.mjJAC_SPARSE
    spec.option.solver, spec.option.cone = mujoco.mjtSolver.mjSOL_NEWTON, mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.iterations, spec.option.tolerance = 40, 1e-5
    surface = {"friction": [_FRICTION, 0, 0], "solref": firm}
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], **surface)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=TABLE_CENTRE, size=TABLE_HALVES, **surface)
    flat = np.mgrid[0 : SIDE : ROWS * 1j, 0 : SIDE : COLUMNS * 1j, 0:1].reshape(3, -1).T
    names = [f"vertex{index}" for index in range(len(flat))]
    for index, (name, place) in enumerate(zip(names, flat, strict=True)):
        mass = _CLIP_MASS if index < COLUMNS else _MASSES[index, 0]
        vertex = spec.worldbody.add_body(name=name, pos=place, mass=mass, inertia=[1e-6] * 3, ipos=[0, 0, 0])
        vertex.gravcomp = float(index < COLUMNS)
        for axis, along in zip(np.eye(3), place, strict=True):
            vertex.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, ref=along)
    flex = spec.add_flex(
        name="cloth", dim=2, vertbody=names, elem=FACES.ravel().tolist(), radius=_THICKNESS / 2, **surface
    )
    flex.selfcollide, flex.elastic2d, flex.thickness = mujoco.mjtFlexSelf.mjFLEXSELF_NONE, _BENDING_ONLY, _THICKNESS
    flex.young, flex.poisson, flex.damping = 12 * _RIGIDITY / _THICKNESS**3, 0.0, _RELAXATION
    spec.add_equality(type=mujoco.mjtEq.mjEQ_FLEX, name1="cloth", solref=firm, solimp=[0.95, 0.99, 0.001, 0.5, 2])
    return spec.compile()


@inner_kernel
def _drag(faces: Ints, points: Floats, velocities: Floats, forces: Floats) -> None:
    """Each face of area A and normal n feels F = −½·ρ·C·A·|v·n|·(v·n)·n, a third at each corner."""
    forces[:] = 0.0
    for a, b, c in faces:
        ux, uy, uz = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        vx, vy, vz = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1], points[c, 2] - points[a, 2]
        normal = (uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx)
        twice_area = max((normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2) ** 0.5, 1e-12)
        for corner in (a, b, c):
            speed = 0.0
            for axis in range(3):
                speed += velocities[corner, axis] * normal[axis] / twice_area
            for axis in range(3):
                forces[corner, axis] -= _DRAG * abs(speed) * speed * normal[axis] / 6
