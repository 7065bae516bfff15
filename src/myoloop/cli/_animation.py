"""A GIF of a run: the robot on the left, and its joints and tensions on the right, under a moving cursor."""

import io
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Colormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from myoloop.backends.scene import Scene
from myoloop.body.paths import muscle_segments
from myoloop.body.robot import Robot
from myoloop.cli._panels import STYLE, busiest_joints, checked_history, checked_times, display_units, draw_tensions
from myoloop.cli._rendering import Renderer, Wires
from myoloop.jit import Floats

_WIDTH, _HEIGHT, _VIEW_WIDTH = 880, 440, 440  # pixels
_FRAME_TIME, _LONGEST = 0.07, 12.0  # s; a longer run is played faster
_READING_TIME = 2.0  # s, below which no scene is hurried
_FASTEST = 4.0  # times real time, in a scene with a caption
_RINGS, _RING_PIXELS = (0.01, 0.02, 0.03), 2000.0  # m, and pixels per m
_CAN_HEIGHT, _CAN_WIDTH = 0.115, 0.053  # m
_MOST_BYTES = 1_050_000  # a larger file is made again, with fewer frames
_TRAIL_FRAMES = 30
_BACKGROUND, _INK, _TRAIL, _CAN = "#12161f", "#aab3c2", "#6fe8d0", "#4fd06a"
_JOINT_COLOURS = ["#6fe8d0", "#ffd84d", "#ff8a7a", "#8fb0ff", "#d99bf0", "#e8e4d8"]
_DARK: Any = {
    **dict.fromkeys(("figure.facecolor", "axes.facecolor"), _BACKGROUND),
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), _INK),
    "font.size": 8,
}


class Backdrop(NamedTuple):
    """What a film shows of a task.

    Attributes:
        states: (T, S) the scene's.
        unit, curves: (T,) values by name, which are plotted in the place of the joints.
        view: the camera's azimuth and elevation, in rad.
        overlay: draws on the picture of the robot, given the row of the run that it shows.
    """

    scene: Scene
    states: Floats
    unit: str
    curves: Mapping[str, ArrayLike]
    view: tuple[float, float] | None = None
    overlay: Callable[[Image.Image, int], None] | None = None


def save_animation(
    robot: Robot,
    times: ArrayLike,
    true_joints: ArrayLike,
    tensions: ArrayLike,
    path: Path,
    captions: Mapping[float, str] | None = None,
    can: ArrayLike | None = None,
    backdrop: Backdrop | None = None,
) -> None:
    """Write a GIF of (T,) times in s, (T, N) postures and (T, M) tensions in N. It needs no display.

    Each of the `captions` begins a scene at its time, and the scenes share the film's length. `can` is the centre of
    a drink can in the base's frame.
    """
    times = checked_times(times)
    postures = checked_history("true_joints", true_joints, times, robot.joint_names)
    tensions = checked_history("tensions", tensions, times, robot.muscle_names)
    with matplotlib.rc_context(STYLE | _DARK):
        charts = _Charts(robot, times, postures, tensions, backdrop)
    if backdrop:
        backdrop.scene.assemble(robot)

    def film(count: int) -> bytes:
        shown = np.searchsorted(times, np.interp(np.linspace(0, seconds, count + 1)[1:], film_cuts, cuts))
        efforts = charts.stripes.norm(tensions[shown])
        views = _views(robot, postures[shown], efforts, charts.stripes.cmap, can, backdrop, shown.tolist())
        frames = zip(views, times[shown], strict=True)
        return _gif([charts.beside(_captioned(view, scenes, time), time) for view, time in frames], seconds)

    scenes = captions or {}
    film_cuts, cuts = _cuts(times, scenes)
    seconds = film_cuts[-1]
    count = math.ceil(seconds / _FRAME_TIME)
    gif = film(count)
    if len(gif) > _MOST_BYTES:
        gif = film(math.ceil(0.9 * count * _MOST_BYTES / len(gif)))  # frames further apart differ more
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gif)


def _cuts(times: Floats, captions: Mapping[float, str]) -> tuple[Floats, Floats]:
    """When each scene begins and ends, in the film and in the run. Of a long one with a caption, the start is shown."""
    bounds = np.unique(np.clip([times[0], *captions, times[-1]], times[0], times[-1]))
    spans = np.diff(bounds)
    lengths = np.minimum(spans, max(_LONGEST / len(spans), _READING_TIME))
    ends = bounds[:-1] + _FASTEST * lengths if captions else np.inf
    in_film = np.cumsum([0, *lengths]).repeat(2)[1:-1]
    return in_film, np.column_stack([bounds[:-1], np.minimum(bounds[1:], ends)]).ravel()


def _views(
    robot: Robot,
    postures: Floats,
    efforts: ArrayLike,
    colours: Colormap,
    can: ArrayLike | None,
    backdrop: Backdrop | None,
    rows: list[int],
) -> Iterator[Image.Image]:
    """Draw each posture. A muscle's effort, from 0 to 1, sets its colour and thickness."""
    objects = [list(backdrop.scene.surfaces(backdrop.states[row])) if backdrop else [] for row in rows]
    scenery = [surface.corners.reshape(-1, 3) for surface in objects[0]]
    size, background = (_VIEW_WIDTH, _HEIGHT), np.array(to_rgb(_BACKGROUND))
    renderer = Renderer(robot, postures, size, background, scenery, backdrop.view if backdrop else None)
    props = [] if can is None else [_can(np.asarray(can, float), renderer.pixels_per_metre)]
    geometry, tips = robot.new_geometry(), []
    thinnest = 3.0 if len(robot.muscles) < 30 else 1.4  # pixels
    for posture, effort, around, row in zip(postures, np.clip(np.asarray(efforts), 0, 1), objects, rows, strict=True):
        geometry.update(posture)
        if robot.end_effector is not None:
            tips.append(geometry.data.site_xpos[robot.end_effector].copy())
        ends, muscles = muscle_segments(geometry)
        wires = Wires(ends, colours(effort[muscles])[:, :3], thinnest * (1 + effort[muscles] / 2))
        view = renderer.render(geometry, wires, _trail(tips[-_TRAIL_FRAMES:]), *props, objects=around)
        if backdrop and backdrop.overlay:
            backdrop.overlay(view, row)
        if can is not None and tips:
            _draw_miss(view, tips[-1] - can)
        yield view


class _Charts:
    """Drawn once, since only the cursor moves."""

    def __init__(
        self, robot: Robot, times: Floats, postures: Floats, tensions: Floats, backdrop: Backdrop | None
    ) -> None:
        figure = Figure(figsize=(_WIDTH / 100, _HEIGHT / 100), dpi=100)
        self._upper = figure.add_axes((0.62, 0.62, 0.3, 0.26), xlim=(times[0], times[-1]), xticklabels=[])
        self._lower = figure.add_axes((0.62, 0.11, 0.3, 0.47))
        joints = busiest_joints(postures)
        scale, unit = display_units(robot, joints)
        angles = {robot.joint_names[joint]: (postures * scale)[:, joint] for joint in joints}
        curves = backdrop.curves if backdrop else angles
        self._upper.set_prop_cycle(color=_JOINT_COLOURS)
        self._upper.set_ylabel(backdrop.unit if backdrop else f"joints ({unit})")
        lines, names = self._upper.plot(times, np.transpose(list(curves.values())), linewidth=1.3), list(curves)
        spacing: Any = {"handlelength": 0.8, "columnspacing": 1, "handletextpad": 0.4, "fontsize": 7}
        figure.legend(lines, names, loc="center", bbox_to_anchor=(0.765, 0.935), ncols=3, frameon=False, **spacing)
        self.stripes = draw_tensions(self._lower, robot, times, tensions)
        figure.colorbar(self.stripes, figure.add_axes((0.93, 0.11, 0.008, 0.47), frame_on=False), label="tension (N)")
        canvas: Any = FigureCanvasAgg(figure)
        canvas.draw()
        self._image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    def beside(self, view: Image.Image, time: float) -> Image.Image:
        image, column = self._image.copy(), self._lower.transData.transform((time, 0))[0]
        top, bottom = _HEIGHT - self._upper.bbox.y1, _HEIGHT - self._lower.bbox.y0
        ImageDraw.Draw(image).line([(column, top), (column, bottom)], fill="white")
        image.paste(view)
        return image


def _trail(tips: list[Floats]) -> Wires:
    """The end effector's recent path, which tapers with age."""
    points = np.reshape(tips, (-1, 3))
    ends = np.stack([points[:-1], points[1:]], axis=1)
    freshness = 1 - np.arange(len(ends))[::-1] / _TRAIL_FRAMES
    return Wires(ends, np.tile(to_rgb(_TRAIL), (len(ends), 1)), 2.5 * freshness)


def _can(centre: Floats, pixels_per_metre: float) -> Wires:
    """A short, thick wire looks like one. Drawing lengthens each end by a quarter of the width."""
    half = np.array([0, 0, _CAN_HEIGHT / 2 - _CAN_WIDTH / 4])
    width = np.array([_CAN_WIDTH * pixels_per_metre])
    return Wires(np.array([[centre - half, centre + half]]), np.array([to_rgb(_CAN)]), width)


def _draw_miss(view: Image.Image, miss: Floats) -> None:
    """A magnified target. The dot lies at the hand's whole distance from the can, towards where it is in side view."""
    draw, outermost = ImageDraw.Draw(view), _RINGS[-1] * _RING_PIXELS
    x, y = outermost + 20, _HEIGHT - outermost - 32
    for ring in _RINGS:
        draw.ellipse(_box(x, y, ring * _RING_PIXELS), outline=_CAN)
    draw.text((x, _HEIGHT - 18), f"rings of {1000 * _RINGS[0]:g} mm", _INK, anchor="mm", font=_font(12))
    radius, angle = math.hypot(*miss) * _RING_PIXELS, math.atan2(miss[2], miss[0])
    if radius < 2 * outermost:
        draw.ellipse(_box(x - radius * math.cos(angle), y - radius * math.sin(angle), 4), fill="white")


def _captioned(view: Image.Image, captions: Mapping[float, str], time: float) -> Image.Image:
    if begun := [start for start in captions if start <= time]:
        ImageDraw.Draw(view).text(
            (14, 10), captions[max(begun)], "white", _font(17), stroke_width=2, stroke_fill=_BACKGROUND
        )
    return view


def _box(x: float, y: float, radius: float) -> tuple[float, float, float, float]:
    return x - radius, y - radius, x + radius, y + radius


def _font(pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont("DejaVu Sans"), pixels)


def _gif(frames: list[Image.Image], seconds: float) -> bytes:
    """With one palette and no dithering, what stands still is stored once."""
    samples = Image.fromarray(np.vstack([np.asarray(frame) for frame in frames[:: max(len(frames) // 4, 1)]]))
    palette = samples.quantize(127, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    file, milliseconds = io.BytesIO(), round(1000 * seconds / len(frames), -1)  # GIF counts in tens
    first.save(file, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
    return file.getvalue()
