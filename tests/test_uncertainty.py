"""Recruitment posteriors against brute force, and force commands against exhaustive search."""

import itertools
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import osqp
import pytest
from scipy import sparse
from scipy.spatial import ConvexHull
from scipy.special import expit

from myoloop.errors import InputError
from myoloop.uncertainty import (
    ForceController,
    NotConverged,
    Priors,
    Recruitment,
    Samples,
    fit_recruitment,
    load_recruitment,
    next_sample,
    sample_actively,
)
from myoloop.uncertainty.feasible import outline, spread_forces
from myoloop.uncertainty.samples import flaws
from myoloop.uncertainty.search import search

LEVELS = np.linspace(0, 2, 5)
FORCES = np.array([0.02, 0.3, 2.4, 4.1, 3.8])


def true_force(levels, strength=4.0, middle=0.9):
    return strength * expit(6 * (np.asarray(levels) - middle))


def swept(random, levels=LEVELS, direction=(1.0,), noise=0.08, **shape):
    mean = true_force(levels, **shape)
    return Samples(levels, np.outer(random.normal(mean, np.hypot(0.02, noise * mean)), direction))


def fitted(samples, **options):
    return fit_recruitment({"one": samples}, **options).curves["one"]


@cache
def limb(count=6, axes=2):
    random = np.random.default_rng(count)
    lines = random.normal(size=(count, axes))
    lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    shapes = random.uniform([0.02, 2, 0.6], [0.15, 6, 1.3], (count, 3))
    return fit_recruitment(
        {
            f"m{index}": swept(random, LEVELS, lines[index], noise, strength=strength, middle=middle)
            for index, (noise, strength, middle) in enumerate(shapes)
        }
    )


def test_the_posterior_is_the_priors_weighted_by_the_likelihood():
    """A million draws of all six parameters, straight from Eq. 1 and the stated priors."""
    random, priors, levels = np.random.default_rng(0), Priors(floor=0.05, noise=0.1), LEVELS / 2
    forces, curve = FORCES / FORCES.max(), fitted(Samples(LEVELS, FORCES), priors=priors)
    rest, top, middle = random.normal([0, 1, 0.5], [0.01, 0.5, 0.25], (10**6, 3)).T[..., None]
    steepness, floor, noise = random.lognormal(np.log([10, 0.05, 0.1]), np.log([2, 3, 3]), (10**6, 3)).T[..., None]
    with np.errstate(all="ignore"):
        sigmoid = expit(steepness * (np.append(levels, 0.4) - middle))
        shares = (sigmoid - sigmoid[:, :1]) / (sigmoid[:, 4:5] - sigmoid[:, :1])
    means, variances = (
        np.nan_to_num(rest + (top - rest) * shares),
        np.nan_to_num(floor**2 + (noise * shares) ** 2, nan=9),
    )
    weights = np.exp(-0.5 * np.sum((means[:, :5] - forces) ** 2 / variances[:, :5] + np.log(variances[:, :5]), axis=1))

    oracle = np.hstack([rest, top, np.log(steepness), middle, np.log(floor), np.log(noise), means[:, 5:]])
    ours = np.column_stack([curve.draws, curve.forces(0.8)[0] / FORCES.max()])
    ours[:, [2, 4, 5]] = np.log(ours[:, [2, 4, 5]])
    centre = np.average(oracle, axis=0, weights=weights)
    spread = np.sqrt(np.average((oracle - centre) ** 2, axis=0, weights=weights))
    assert (ours.mean(axis=0) - centre) / spread == pytest.approx(np.zeros(7), abs=0.12)
    assert ours.std(axis=0) / spread == pytest.approx(np.ones(7), abs=0.15)


def test_many_samples_remove_the_model_uncertainty_and_leave_the_noise():
    curve = fitted(swept(np.random.default_rng(1), np.repeat(np.linspace(0, 2, 11), 100)))
    levels, mean, model, noise = curve.table
    assert mean == pytest.approx(true_force(levels), abs=0.04)
    assert np.sqrt(noise) == pytest.approx(np.hypot(0.02, 0.08 * true_force(levels)), rel=0.12)
    assert (model < 0.02 * noise).all()
    found = {name: np.median(draws) for name, draws in curve.equation().items()}
    assert found == pytest.approx({"alpha": 0, "beta": 4, "gamma": -6, "delta": 0.9}, rel=0.02, abs=0.01)
    assert curve.interval(2.0) == pytest.approx((4 - 1.96 * 0.32, 4 + 1.96 * 0.32), abs=0.06)


@pytest.mark.parametrize("noise", [0.01, 0.15])
def test_muscles_learn_their_noise_from_those_that_were_sampled_more(noise):
    random = np.random.default_rng(0)
    samples = {f"m{index}": swept(random, np.repeat(LEVELS, 20), noise=noise) for index in range(5)}
    curve = fit_recruitment(samples | {"scarce": swept(random, [2], noise=noise)}, fewest=1).curves["scarce"]
    assert np.median(curve.draws[:, 5]) == pytest.approx(noise, rel=0.35)


def test_a_dead_muscle_is_found_beside_a_single_live_one():
    random = np.random.default_rng(0)
    pairs = [{"live": swept(random), "dead": Samples(LEVELS, random.normal(0, 0.02, 5))} for _ in range(100)]
    assert sum("seems dead" in flaws(pair).get("dead", "") for pair in pairs) >= 98


def test_noise_on_a_plateau_is_not_taken_for_a_fall():
    random = np.random.default_rng(0)
    sweeps = [swept(random, np.linspace(0, 4, count), noise=0.15) for count in (5, 9, 40) * 100]
    assert sum(bool(flaws({"one": sweep})) for sweep in sweeps) <= 1


def test_the_fit_follows_the_datas_units():
    one, other = fitted(Samples(LEVELS, FORCES)), fitted(Samples(LEVELS * 1024, FORCES / -4096))
    assert other.direction.tolist() == [-1]
    assert other.table.mean * 4096 == pytest.approx(one.table.mean)
    assert np.multiply(other.interval(512), 4096) == pytest.approx(one.interval(0.5), rel=1e-5)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_precise_straight_line_is_fitted(noise):
    levels = np.linspace(0, 1, 9)
    table = fitted(Samples(levels, np.random.default_rng(0).normal(50 * levels, 50 * noise))).table
    assert table.mean == pytest.approx(50 * table.levels, abs=0.5)


@pytest.mark.parametrize(
    ("levels", "forces", "cause"),
    [
        (LEVELS, np.zeros(5), "seems dead"),
        (LEVELS, [0.01, -0.02, 0.015, 0.0, 0.02], "seems dead"),
        (LEVELS, np.full(5, 3.0), "seems dead"),
        (LEVELS, FORCES[::-1], "curve falls"),
        (LEVELS, [0, 2, 4, 2, 0.3], "curve falls"),
        (np.repeat(LEVELS, 3), np.add.outer([0, 2, 4, 3, 2], [-0.1, 0, 0.1]).ravel(), "curve falls"),
        (np.linspace(0, 2, 21), 4 * np.sin(np.linspace(0, 2.6, 21)), "curve falls"),
        (LEVELS + 1, [4, 3.6, 3, 2.5, 2.2], "curve falls"),
        (LEVELS[:4], FORCES[:4], "too few points"),
        ([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 2, 2], "too few points"),
    ],
)
def test_a_bad_muscle_is_named_with_its_cause(levels, forces, cause):
    good = {name: curve.samples for name, curve in limb(4, 1).curves.items()}
    with pytest.raises(InputError, match=rf"^muscle bad: [^\n]*{cause}[^\n]*$"):
        fit_recruitment(good | {"bad": Samples(levels, forces)})


@pytest.mark.parametrize(
    ("levels", "forces"), [([-1], [0]), ([1], [np.nan]), ([1, 2], [1]), (range(3000), range(3000))]
)
def test_bad_samples_are_refused(levels, forces):
    with pytest.raises(InputError):
        Samples(levels, forces)


def test_chains_that_disagree_give_no_curve(monkeypatch):
    apart = np.arange(4)[:, None, None] * [0, 0, 0, 1, 0, 0]
    monkeypatch.setattr("myoloop.uncertainty.curve.sample", lambda _, random, __: random.random((4, 1000, 6)) + apart)
    with pytest.raises(NotConverged, match=r"muscle one: .*`middle` has an R̂"):
        fitted(Samples(LEVELS, FORCES))


def test_a_prediction_is_the_mean_and_covariance_of_drawn_forces():
    random, recruitment = np.random.default_rng(0), limb()
    levels, total = random.uniform(0, 2, 6), 0
    for level, curve in zip(levels, recruitment.curves.values(), strict=True):
        means, variances = np.array(curve.forces(level))[:, random.integers(len(curve.draws), size=100_000)]
        total = total + random.normal(means, np.sqrt(variances)) * curve.direction
    predicted = recruitment.predict(levels)
    assert predicted.mean == pytest.approx(total.mean(axis=0), abs=0.02)
    assert predicted.covariance == pytest.approx(np.cov(total.T), abs=0.03 * np.trace(predicted.covariance))


@pytest.mark.parametrize(("axes", "rule"), list(itertools.product([1, 2, 3], ["probabilistic", "deterministic"])))
def test_no_levels_on_a_grid_cost_less(axes, rule):
    recruitment, random = limb(4, axes), np.random.default_rng(axes)
    root = random.normal(size=(axes, axes)) + 2 * np.eye(axes)
    accuracy, effort, grid = root @ root.T, random.uniform(0.01, 0.3, 4), np.linspace(0, 2, 25)

    def own(levels):
        for curve, weight, at in zip(recruitment.curves.values(), effort, levels, strict=True):
            means, noises = curve.forces(at)
            variances = (means.var(axis=0) + noises.mean(axis=0)) * (rule == "probabilistic")
            line = curve.direction
            yield np.column_stack(
                [np.outer(means.mean(axis=0), line), line @ accuracy @ line * variances + weight * at**2]
            )

    def least(tables, force):
        sums = sum(np.expand_dims(table, [k for k in range(4) if k != index]) for index, table in enumerate(tables))
        errors = sums[..., :-1] - force
        return np.min(np.sum(errors @ accuracy * errors, axis=-1) + sums[..., -1])

    controller, everywhere = ForceController(recruitment, rule, accuracy, effort), list(own([grid] * 4))
    for force in [*spread_forces(recruitment, 6, random), 20 * random.normal(size=axes), np.zeros(axes)]:
        command = controller.command(force)
        assert least(own(command.levels[:, None]), force) <= 1.002 * least(everywhere, force) + 1e-4


@pytest.mark.parametrize("seed", range(12))
def test_the_search_is_exhaustive_on_ragged_costs(seed):
    """Every choice of one straight piece for each muscle is a small QP, and OSQP solves them all at once."""
    random = np.random.default_rng(seed)
    count, axes = random.integers(1, 5), random.integers(1, 4)
    lines = random.normal(size=(count, axes))
    lines[-1] = lines[0] * (seed % 3 - 1)  # the same line, its opposite, or none
    lines /= np.maximum(np.linalg.norm(lines, axis=1, keepdims=True), 1e-9)
    forces, costs = np.cumsum(random.random((count, 4)), axis=1), 0.2 * random.normal(size=(count, 4))
    target, muscles = random.uniform(0, 2, count) @ lines + 0.2 * random.normal(size=axes), np.arange(count)

    def cost(places):
        made, own = (
            [np.interp(at, range(4), row) for at, row in zip(places, table, strict=True)] for table in (forces, costs)
        )
        return np.sum((made @ lines - target) ** 2) + sum(own)

    pieces, problem = np.array(list(itertools.product(range(3), repeat=count))), osqp.OSQP()
    spans = np.diff(forces)[muscles, pieces][..., None] * lines
    linear = (
        2 * np.einsum("pmd,pd->pm", spans, forces[muscles, pieces] @ lines - target) + np.diff(costs)[muscles, pieces]
    )
    quadratic, bounds = (
        sparse.csc_matrix(sparse.block_diag(2 * spans @ spans.mT)),
        np.outer([0, 1], np.ones(pieces.size)),
    )
    problem.setup(
        quadratic,
        linear.ravel(),
        sparse.identity(pieces.size, format="csc"),
        *bounds,
        verbose=False,
        eps_abs=1e-7,
        eps_rel=1e-7,
    )
    best = min(map(cost, pieces + np.clip(problem.solve(raise_error=True).x, 0, 1).reshape(pieces.shape)))
    places, gap = search(lines, target, forces, costs, 1000)
    assert cost(places) - gap - 1e-5 <= best <= cost(places) + 1e-4
    assert gap <= 1e-3


def test_the_rules_are_in_order_of_uncertainty():
    recruitment, rules = limb(), ["probabilistic", "least", "deterministic", "most"]
    for force in spread_forces(recruitment, 10, np.random.default_rng(0)):
        commands = [ForceController(recruitment, rule).command(force) for rule in rules]
        assert np.array([command.mean for command in commands[1:]]) == pytest.approx(np.tile(force, (3, 1)), abs=2e-3)
        traces = np.array([np.trace(command.covariance) for command in commands])
        assert (traces[:-1] <= 1.01 * traces[1:]).all() and traces[0] < 0.99 * traces[-1]


@pytest.mark.parametrize("rule", ["least", "most"])
def test_the_force_is_made_however_great_the_effort(rule):
    """As it is with the paper's R, for levels in µA."""
    (force,) = spread_forces(limb(), 1, np.random.default_rng(0))
    assert ForceController(limb(), rule, effort=1e7).command(force).mean == pytest.approx(force, abs=1e-4)


def test_joint_torques_come_through_moment_arms():
    tensions, arms = limb(4, 1), np.array([[0.03, 0], [-0.03, 0.02], [0, -0.02], [0, 0]])
    recruitment = tensions.along(arms * tensions.directions)
    command = ForceController(recruitment, "least").command([0.02, -0.01])
    pulls = [curve.forces(level) for curve, level in zip(tensions.curves.values(), command.levels, strict=True)]
    assert [means.mean() for means, _ in pulls] @ arms == pytest.approx([0.02, -0.01], abs=1e-4)
    variances = [means.var() + noises.mean() for means, noises in pulls]
    assert command.covariance == pytest.approx(arms.T @ np.diag(variances) @ arms, rel=0.01)
    assert command.levels[3] == 0


@pytest.mark.parametrize(
    ("options", "force"),
    [
        ({"rule": "best"}, [0, 0]),
        ({"accuracy": -1}, [0, 0]),
        ({"accuracy": [[1, 2], [2, 1]]}, [0, 0]),
        ({"effort": [1, 2]}, [0, 0]),
        ({}, [0, np.nan]),
        ({}, [1]),
        ({}, [1e300, 0]),
    ],
)
def test_a_bad_request_gets_no_command(options, force):
    with pytest.raises(InputError):
        ForceController(limb(), **options).command(force)


def test_the_feasible_space_is_the_hull_of_all_extremes_and_is_filled_evenly():
    recruitment = limb()
    ends = np.array(list(itertools.product(*recruitment.tables.mean[:, [0, -1]]))) @ recruitment.directions
    hull, forces = ConvexHull(ends), spread_forces(recruitment, 4000, np.random.default_rng(0))
    assert np.sort(outline(recruitment), axis=0) == pytest.approx(np.sort(ends[hull.vertices], axis=0))
    heights, centre = -hull.equations[:, 2], ends.mean(axis=0)
    reach = np.max((forces - centre) @ hull.equations[:, :2].T / (heights - hull.equations[:, :2] @ centre), axis=1)
    assert np.quantile(reach**2, [0.1, 0.5, 0.9, 1]) == pytest.approx([0.1, 0.5, 0.9, 1], abs=0.03)


def test_torques_do_not_keep_the_unit_of_tension():
    tensions = replace(limb(4, 1), context={"force_unit": np.array("N"), "level_unit": np.array("mA")})
    assert [*tensions.along(np.ones((4, 2))).context] == ["level_unit"]


def test_muscles_with_no_moment_arms_can_make_nothing():
    assert not spread_forces(limb(4, 1).along(np.zeros((4, 2))), 3, np.random.default_rng(0)).any()


@pytest.mark.parametrize("level", [-0.1, 2.1, np.nan])
def test_there_is_no_interval_beyond_the_levels_that_were_tried(level):
    with pytest.raises(InputError, match="highest that was tried"):
        limb().curves["m0"].interval(level)


def test_the_next_sample_is_where_a_muscle_in_use_is_least_known():
    random = np.random.default_rng(0)
    gappy = [0, 0.1, 1.8, 1.9, 2]
    known, unused = swept(random, np.linspace(0, 2, 40), (1, 0)), swept(random, gappy, (-1, 0), strength=9)
    recruitment = fit_recruitment({"known": known, "unused": unused, "gappy": swept(random, gappy, (0, 1))})
    name, level = next_sample(recruitment, [[2, 2]])
    assert name == "gappy" and 0.6 < level < 1.4


def test_active_sampling_keeps_to_its_budget_and_its_levels():
    random, asked = np.random.default_rng(0), []

    def measure(name, level):
        asked.append((name, level))
        return swept(random, [level], (1, 0) if name == "x" else (0, 1)).forces[0]

    recruitment = sample_actively(measure, {"x": 2.0, "y": 1.5}, 12)
    assert len(asked) == sum(len(curve.samples) for curve in recruitment.curves.values()) == 12
    assert max(level for name, level in asked if name == "y") == 1.5
    assert true_force(ForceController(recruitment).command([2, 3]).levels) == pytest.approx([2, 3], abs=0.4)


@pytest.mark.parametrize(
    "bad",
    [
        *({"highest": {"x": 1.0, "y": level}} for level in (np.nan, np.inf, -1, 0)),
        {"highest": {}},
        {"seed": -1},
        {"forces": [[np.nan]]},
        {"forces": []},
    ],
)
def test_a_bad_request_for_active_sampling_moves_nothing(bad):
    with pytest.raises(InputError):
        sample_actively(lambda *_: pytest.fail("it moved"), **{"highest": {"x": 1.0}, "count": 5} | bad)


def test_a_saved_fit_gives_the_same_commands(tmp_path):
    replace(limb(), context={"posture": np.arange(2.0)}).save(tmp_path / "limb.npz")
    loaded = load_recruitment(tmp_path / "limb.npz")
    assert loaded.names == limb().names and loaded.context["posture"].tolist() == [0, 1]
    assert np.array_equal(*(ForceController(one).command([1, 1]).levels for one in (loaded, limb())))
    Recruitment({"m": replace(loaded.curves["m0"], draws=np.ones((5, 3)))}).save(tmp_path / "short.npz")
    with pytest.raises(InputError, match=r"short\.npz: .*damaged"):
        load_recruitment(tmp_path / "short.npz")


def test_a_released_file_of_format_1_keeps_its_meaning():
    """It was fitted to `true_force`, with a noise of 8%. Do not write it anew."""
    predicted = load_recruitment(Path(__file__).parent / "schemas/recruitment_format1.npz").predict([1.2])
    assert predicted.mean == pytest.approx(true_force(1.2) * np.array([0.6, 0.8]), rel=0.02)
    assert np.trace(predicted.noise) ** 0.5 == pytest.approx(0.08 * true_force(1.2), rel=0.1)
