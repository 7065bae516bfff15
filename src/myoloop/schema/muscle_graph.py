"""The links between muscles that automatic grouping cuts (Kawaharazuka et al., III-C)."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from myoloop.body.paths import muscle_segments
from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.schema.groups import travels
from myoloop.schema.samples import Samples

_CORRUPTION = 0.1  # of each length's variance, in the autoencoder's input
_STILL = 0.01  # rad of a muscle's leverage: a length that varies less says nothing
_POSTURES_PER_JOINT = 25
_MOVES_PER_JOINT = 0.6
_STRIDE = 2 / np.sqrt(np.pi)  # σ, the mean step between two independent draws of a Gaussian
_REACH = 0.2  # of the longest way through the skeleton


def muscle_links(robot: Robot, samples: Samples | None = None) -> Floats:
    """(M, M) functional and spatial links in equal shares: symmetric, with an empty diagonal and a sum of 1.

    Both fade with distance, since in a short recording muscles that are far apart move alike by chance.
    """
    shares, ways = _shares(robot), _ways(robot)
    reach = max(_REACH * ways[np.isfinite(ways)].max(), 1e-6)
    nearness = shares @ np.exp(-ways / reach) @ shares.T
    # Each joint has one vote to share among its muscles, so that one with many muscles weighs no more.
    votes = (shares / np.maximum(shares.sum(axis=0), 1e-12)).sum(axis=1)
    functional = _autoencoder_weights(robot, samples) ** 2
    return (_as_links(nearness * functional) + _as_links(nearness * np.outer(votes, votes))) / 2


def _autoencoder_weights(robot: Robot, samples: Samples | None) -> Floats:
    """(M, M) W = (C + λI)⁻¹·C, the best linear denoising autoencoder of the lengths.

    C is their correlation: in the samples, or without any, over random postures of the robot file's geometry.
    """
    if samples is None:
        postures = robot.spread_postures(_POSTURES_PER_JOINT * len(robot.joints))
        scores = _standardised(robot, np.array([robot.muscle_lengths(posture) for posture in postures]))
    else:
        scores = _standardised(robot, samples.lengths)
        _check_variety(robot, scores)
    correlation = scores.T @ scores / len(scores)
    return np.asarray(np.linalg.solve(correlation + _CORRUPTION * np.eye(len(correlation)), correlation), float)


def _standardised(robot: Robot, lengths: Floats) -> Floats:
    """(S, M) in σ from the mean, and 0 where masked."""
    known = np.ma.masked_invalid(lengths)
    return np.ma.filled((known - known.mean(axis=0)) / np.maximum(known.std(axis=0), _STILL * robot.leverage), 0.0)


def _check_variety(robot: Robot, scores: Floats) -> None:
    """The distance that a typical length has travelled tells how many independent postures were visited."""
    moves = np.median(np.abs(np.diff(scores, axis=0)).sum(axis=0)) / _STRIDE
    needed = np.ceil(_MOVES_PER_JOINT * len(robot.joints))
    if moves < needed:
        raise InputError(
            f"the recording holds about {int(moves)} random moves of the whole body, and {needed:.0f} are needed:"
            " record for longer, or group by the geometry alone"
        )


def _shares(robot: Robot) -> Floats:
    """(M, N) where each muscle is: the share of its travel that each joint makes."""
    travel = travels(robot)
    is_idle = ~travel.any(axis=1)
    if is_idle.any() and not is_idle.all():  # a muscle that moves nothing goes with the nearest that does
        ends, owners = muscle_segments(robot.posed(robot.home))
        middles = np.array([ends[owners == muscle].mean(axis=(0, 1)) for muscle in range(len(travel))])
        travel[is_idle] = travel[~is_idle][cdist(middles[is_idle], middles[~is_idle]).argmin(axis=1)]
    return travel / np.maximum(travel.sum(axis=1, keepdims=True), 1e-12)


def _ways(robot: Robot) -> Floats:
    """(N, N) from joint to joint along the bones, as a nerve would run, in m.

    No way leads through the base, which no muscle moves and so passes nothing on.
    """
    model, data = robot.model, robot.posed(robot.home).data
    parents, places = model.body_parentid, data.xpos.copy()
    places[model.jnt_bodyid] = data.xanchor
    is_moved = np.isin(np.arange(model.nbody), model.dof_bodyid[model.ten_J_colind])
    for link, parent in enumerate(parents):  # MuJoCo numbers a parent before its children
        is_moved[link] |= is_moved[parent]
    links = np.flatnonzero(is_moved[parents])
    bones = np.linalg.norm(places[links] - places[parents[links]], axis=1) + 1e-9  # to SciPy, 0 is no edge
    ways = shortest_path(csr_array((bones, (links, parents[links])), (model.nbody, model.nbody)), directed=False)
    turned = model.jnt_bodyid[robot.layout.coordinates.joint_ids]
    return ways[np.ix_(turned, turned)]


def _as_links(weights: Floats) -> Floats:
    np.fill_diagonal(weights, 0.0)
    return weights / max(weights.sum(), 1e-300)
