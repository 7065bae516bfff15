"""Samples from CSV files, `myoloop recruitment`, and its plots."""

import json
import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.patches import Ellipse
from scipy.special import expit

from myoloop import InputError
from myoloop.cli import main, recruitment_plots
from myoloop.uncertainty import ForceController, Recruitment, curve, load_recruitment, sheets
from myoloop.uncertainty.labels import Labels
from myoloop.uncertainty.sheets import read_samples

ROOT = Path(__file__).parents[1]
LEVELS, SHAPE = [0, 0.25, 0.5, 0.75, 1], [0, 0.1, 0.5, 0.9, 1]
PULLS = {"flexor": (4, 0), "extensor": (-3, 1), "abductor": (0, 2)}


def rows_of(name, pull, shape=SHAPE, offset=0.0):
    forces = np.outer(shape, pull) + offset
    return "".join(f"{name},{level},{x:.2f},{y:.2f}\n" for level, (x, y) in zip(LEVELS, forces, strict=False))


def long_form(offsets=(0, 0, 0)):
    rows = [rows_of(name, PULLS[name], SHAPE, offset) for name, offset in zip(PULLS, offsets, strict=True)]
    return "muscle,level (mA),Fx (N),Fy (N)\n" + "".join(rows)


LONG = long_form()
WIDE = "Trial,Level,flexor force (N),extensor (N)\n1,0,0,0\n2,0.5,2,\n3,1,4,-3\n"


@pytest.fixture
def read(tmp_path):
    def reading(content, **options):
        (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_samples(tmp_path / "a.csv", note=reading.notes.append, **options)

    reading.notes = []
    return reading


def assert_true_to_the_pulls(samples):
    assert [name.lower() for name in samples] == [*PULLS]
    for own, pull in zip(samples.values(), PULLS.values(), strict=True):
        assert own.levels.tolist() == LEVELS
        np.testing.assert_allclose(own.forces, np.outer(SHAPE, pull), atol=1e-9)


def titled(header):
    return header + "\n" + LONG.partition("\n")[2]


@pytest.mark.parametrize(
    "content",
    [
        LONG,
        "\ufeffRat 3;;;\r\nCurrent;5;;\r\n\r\n" + LONG.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;;\r\n"),
        "Stimulation,biphasic,75 Hz\nMuscle,all,Pulse width (ms),0.1\n" + LONG,
        LONG.replace(",", "\t").encode("utf-16"),
        LONG.replace(",", " , ").replace("-", "−").replace("\n", "\r"),
        LONG.replace("flexor,1", "FLEXOR ,1") + "muscle,level (mA),Fx (N),Fy (N)\n# the end\n",
        "\n".join(",".join(line.split(",")[::-1]) for line in LONG.splitlines()),
        titled("Channel,Stim amplitude [mA],force_x / N,Y Force / N"),
        titled("name,current_mA,wrench.force.x,wrench.force.y"),
        titled("MUSCLE,ACTIVATION,X,Y\n,mA,N,N"),
        titled("muscle,level,hip torque,knee (N·m)"),
        titled("muscle,level,Fx,Fy,force,x,note").replace("0.00\n", '0.00,1,1,"one,\ntwo"\n'),
    ],
    ids=lambda content: repr(content[:30]),
)
def test_a_labs_spellings_give_the_same_samples(read, content):
    assert_true_to_the_pulls(read(content)[0])


def test_units_and_axes_are_kept_and_what_is_left_out_is_told(read):
    _, context = read(titled("muscle,level (mA),hip (Nm),knee (N m),animal") + "flexor,0.6,,\n")
    assert Labels(**{key: value.tolist() for key, value in context.items()}) == (["hip", "knee"], "Nm", "mA")
    assert "not used: 'animal'" in read.notes[0] and "left out: 1, from line 17" in read.notes[1]


def test_a_title_may_be_wrapped_in_its_cell(read):
    samples, context = read(titled('muscle,level,"Fx\n(N)","Fy\n(N)"'))
    assert_true_to_the_pulls(samples)
    assert context["force_unit"] == "N"


def test_columns_can_be_named(read):
    assert_true_to_the_pulls(read(titled("muscle,dose,a,b,Tz"), level="Dose", axes=["a", "b"])[0])


def test_the_wide_form_has_a_column_for_each_muscle_and_axis(read):
    samples, _ = read(WIDE)
    assert {name: own.forces[:, 0].tolist() for name, own in samples.items()} == {
        "flexor": [0, 2, 4],
        "extensor": [0, -3],
    }
    assert samples["extensor"].levels.tolist() == [0, 1]
    samples, _ = read("level,VL Fy,VL Fx,glut max_x,glut max_y\n0,0,0,0,0\n1,2,1,3,4\n")
    assert {name: own.forces[1].tolist() for name, own in samples.items()} == {"VL": [1, 2], "glut max": [3, 4]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "a.csv: expected text with the columns"),
        (b"PK\x03\x04\x00\xff" * 9, "Save a workbook as CSV"),
        ("muscle,level,force\n", "it holds no samples"),
        (LONG.replace("2.00,0.00", "two,0.00"), "a.csv:4: Fx (N): 'two' is not a number"),
        (LONG.replace("2.00,0.00", "2,00,0.00"), "a.csv:4: 5 cells under 4 titles"),
        (LONG.replace("2.00,0.00", "2.00,"), "a.csv:4: Fy (N): it is missing"),
        (LONG.replace("2.00,0.00", "9.9e37,0"), "a.csv:4: Fx (N): '9.9e37' is no reading"),
        (LONG.replace("2.00,0.00", '"1,200",0'), "a.csv:4: Fx (N): '1,200' could be 1.200 or 1200"),
        ("muscle;level;force\na;500;1\na;1.000;2\n", "a.csv:3: level: '1.000' could be 1.000 or 1000"),
        (LONG.replace("flexor,0.5", "flexor,-0.5"), "a.csv:4: level (mA): -0.5 is negative"),
        (LONG.replace("flexor,0.5", ",0.5"), "a.csv:4: muscle: every row needs its muscle's name"),
        (LONG.replace("flexor", "fléchisseur").encode("cp1252"), "Save the file as `CSV UTF-8`"),
        (LONG.replace("Fy (N)", "Fy (mN)"), "a.csv:1: Fy (mN): it is in mN, and `Fx (N)` in N"),
        (titled("muscle,level,Fx,Fx"), "a.csv:1: `Fx`, `Fx` may not be the axes of one force"),
        (titled("muscle,level,Fx,Tz"), "Choose those that are with --axes"),
        (titled("muscle,level,peak force,mean force"), "Choose those that are with --axes"),
        (titled("muscle,level,torque,torque sd"), "Choose those that are with --axes"),
        (titled("muscle,level,force,angle"), "a.csv:1: angle: if this is the force's direction"),
        (titled("muscle,current,pulse width,force"), "could each be the level. Choose one with --level"),
        (titled("muscle,current,noise level,force"), "could each be the level. Choose one with --level"),
        ("level,current,biceps\n0,0,0\n", "a.csv:1: current: it would be read as a muscle's force"),
        ("muscle,level,force,unit\na,1,2,N\nb,1,900,mN\n", "a.csv:3: unit: 'mN' is not 'N'"),
        (titled("Muskel,level,Fx,Fy"), "a.csv:1: Fx: no column is called `muscle`"),
        (WIDE.replace("Trial", "Temperature"), "a.csv:1: Temperature: is it a muscle's force?"),
        (WIDE.replace("extensor", "Flexor"), "that column is given twice"),
        ("muscle,level,force\n" + "a,1,1\n" * 2001, "a.csv:2002: a has more than the limit of 2,000"),
        ("muscle,level,force\n" + "".join(f"m{i},1,1\n" for i in range(1001)), "the limit of 1,000 muscles"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_bad_or_ambiguous_file_is_refused_with_its_place_and_cause(read, content, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(content)


def test_an_open_quotation_mark_hides_no_rows(read):
    noted = LONG.replace("(N)\n", "(N),notes\n").replace("-3.00,1.00", '-3.00,1.00,"slipped,\n2 times')
    with pytest.raises(InputError, match=r"a\.csv:11: a quotation mark is left open"):
        read(noted)
    assert_true_to_the_pulls(read(noted.replace("times", 'times"'))[0])


def test_a_huge_file_is_refused(read, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        read(LONG)


@pytest.mark.parametrize("offset", [(0.03, 0), (-4, 0), (100, -50)])
def test_a_sensors_offset_is_subtracted_and_told(read, offset):
    assert_true_to_the_pulls(read(long_form([offset] * 3))[0])
    assert f"reads ({offset[0]}, {offset[1]}) at level 0" in read.notes[0]


def test_offsets_that_differ_or_were_not_measured_are_not_guessed(read):
    drifting = long_form([1, 1, 3])
    with pytest.raises(InputError, match=r"abductor reads \(3, 3\) at level 0.*--tare each"):
        read(drifting)
    assert_true_to_the_pulls(read(drifting, tare="each")[0])
    unmeasured = re.sub(r".*or,0,.*\n", "", long_form([1, 1, 1]))
    with pytest.raises(InputError, match="no sample is at level 0"):
        read(unmeasured)
    assert read(unmeasured, tare="none")[0]["flexor"].forces[0].tolist() == [1.4, 1]


@pytest.mark.parametrize("others", [LONG, "muscle,level,Fx,Fy\n"], ids=["among others", "alone"])
def test_taring_never_turns_a_falling_curve_round(read, others):
    with pytest.raises(InputError, match=r"tiring reads \(5, 0\) at level 0, and its curve falls"):
        read(others + rows_of("tiring", (5, 0), [1, 0.9, 0.7, 0.5, 0.4]))


@pytest.mark.parametrize("cell", ["1,500.5", "1.500,5", "1 500,5"])
def test_thousands_are_read_where_a_decimal_mark_follows(read, cell):
    assert read(f"muscle;level;force\na;0;0\na;1;{cell}")[0]["a"].greatest == 1500.5


def run(capsys, *arguments):
    return main(["recruitment", *map(str, arguments)]), *capsys.readouterr()


@pytest.fixture(scope="module")
def limb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limb")
    (folder / "a.csv").write_text(long_form([5, 5, 5]).replace("abductor", "_<b>$^$外"))
    assert main(["recruitment", "fit", str(folder / "a.csv"), "-o", str(folder / "limb.npz")]) == 0
    return folder / "limb.npz"


def test_the_fit_is_of_changes_from_rest_and_its_report_keeps_names_as_text(limb):
    recruitment = load_recruitment(limb)
    np.testing.assert_allclose(recruitment.predict([0, 0, 0]).mean, 0, atol=0.1)
    np.testing.assert_allclose(recruitment.predict([1, 0, 1]).mean, [4, 2], atol=0.3)
    page = limb.with_suffix(".html").read_text()
    assert page.count("<svg") == 4 and page.count("_&lt;b&gt;$^$外") == 3 and "<b>" not in page


def test_every_muscle_that_cannot_be_fitted_is_named_and_can_be_skipped(tmp_path, capsys):
    bad = rows_of("cut", (0, 0)) + rows_of("reversed", (3, 1), SHAPE[::-1]) + rows_of("brief", (1, 1), SHAPE[:3])
    (tmp_path / "a.csv").write_text(LONG + bad)
    fit = "fit", tmp_path / "a.csv", "-o", tmp_path / "a.npz"
    status, out, error = run(capsys, *fit)
    assert (status, out, [path.name for path in tmp_path.iterdir()]) == (2, "", ["a.csv"])
    assert re.search("cut: it seems dead.*\n.*reversed: its curve falls.*\n.*brief: too few points", error)
    assert "did you mean 'brief'?" in run(capsys, *fit, "--skip", "breif")[2]

    status, out, _ = run(capsys, *fit, "--no-report", "--skip", "cut", "Reversed", "brief")
    assert status == 0 and "Plateau (N)" in out and load_recruitment(tmp_path / "a.npz").names == [*PULLS]
    assert "add --overwrite" in run(capsys, *fit)[2]


def test_a_fit_that_does_not_converge_writes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(curve, "diagnosed", lambda draws: (np.full(6, 1.5), np.full(6, 9.0)))
    (tmp_path / "a.csv").write_text(LONG)
    status, _, error = run(
        capsys, "fit", tmp_path / "a.csv", "-o", tmp_path / "a.npz", "--skip", "extensor", "abductor"
    )
    assert status == 2 and "flexor: its fit did not converge" in error and len([*tmp_path.iterdir()]) == 1


def test_priors_come_from_a_file_and_options_override_it(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(LONG)
    (tmp_path / "priors.yaml").write_text("noise: 0.5\nnoise_factor: 1.01\n")
    fit = "fit", tmp_path / "a.csv", "-o", tmp_path / "a.npz", "--no-report", "--priors", tmp_path / "priors.yaml"
    assert run(capsys, *fit, "--noise", 0.2)[0] == 0
    assert load_recruitment(tmp_path / "a.npz").tables.noise_variance[0, -1] ** 0.5 == pytest.approx(0.2 * 4, rel=0.05)
    (tmp_path / "priors.yaml").write_text("top: 1\nnoise: 7\n")
    assert "priors.yaml:2: noise: " in run(capsys, *fit)[2]


@pytest.mark.parametrize("step", ["fit", "command", "next"])
def test_help(step, capsys):
    with pytest.raises(SystemExit, match="0"):
        run(capsys, step, "--help")
    assert f"myoloop recruitment {step} " in capsys.readouterr().out


def test_each_rule_gives_levels_that_make_the_force(limb, capsys):
    traces = {}
    for rule in ("probabilistic", "deterministic", "least", "most"):
        status, out, _ = run(capsys, "command", limb, -0.5, 1.5, "--rule", rule, "--json")
        said = json.loads(out)
        made = np.interp([*said["levels"].values()], LEVELS, SHAPE) @ [*PULLS.values()]
        assert (status, said["reachable"], said["axes"]) == (0, True, ["Fx", "Fy"])
        np.testing.assert_allclose([made, said["mean"]], [[-0.5, 1.5]] * 2, atol=0.3)
        traces[rule] = np.trace(said["covariance"])
    assert traces["probabilistic"] <= traces["least"] <= 1.01 * traces["deterministic"] < traces["most"]


def test_a_free_axis_adds_no_error(limb, capsys):
    said = [run(capsys, "command", limb, 1, free, "--accuracy", 1, 0)[1].splitlines()[-1] for free in (0, 9)]
    assert said[0] == said[1] and said[0].startswith("Expected squared error")


def test_a_force_out_of_reach_is_said_to_be(limb, capsys):
    status, out, error = run(capsys, "command", limb, 2, -10)
    assert status == 1 and "Level (mA)" in out and "out of reach, by 10 N" in error
    assert run(capsys, "command", limb, 0, 0)[0] == run(capsys, "command", limb, 2, -10, "--accuracy", 1, 0)[0] == 0
    assert "one finite number for each of Fx, Fy" in run(capsys, "command", limb, 2)[2]


def test_the_next_sample_is_on_the_rise_that_was_missed(limb, tmp_path, capsys):
    known = "".join(f"known,{level},{expit(10 * level - 5):.4f}\n" for level in np.linspace(0, 1, 21))
    (tmp_path / "a.csv").write_text("muscle,level,force\n" + known + "new,0,0\n" + "new,2,-1\n" * 9)
    status, out, _ = run(capsys, "next", tmp_path / "a.csv", "--json")
    assert status == 0 and json.loads(out)["muscle"] == "new" and 0.5 < json.loads(out)["level"] < 1.9
    assert re.fullmatch(r"Sample flexor at level [\d.]+ mA.\n", run(capsys, "next", limb, "--force", 2, 0)[1])


def test_an_ellipse_holds_95_percent_of_the_predicted_forces(limb):
    recruitment = load_recruitment(limb)
    (panel,) = recruitment_plots.ellipses_figure(recruitment, [[-2, 1.5]]).axes
    command = ForceController(recruitment).command([-2, 1.5])
    forces = np.random.default_rng(0).multivariate_normal(command.mean, command.covariance, 10_000)
    ellipse = [patch for patch in panel.patches if isinstance(patch, Ellipse)][-1]
    assert ellipse.contains_points(panel.transData.transform(forces), 0).mean() == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize(
    ("directions", "shadows", "label"),
    [([[1], [-1], [1]], 1, "force"), ([[0.6, 0.8]] * 3, 1, "Fy"), (np.eye(3), 3, "Fx"), (np.eye(3, 6, 2), 6, "F3")],
)
def test_plots_suit_any_number_of_axes(limb, directions, shadows, label):
    pairs = zip(load_recruitment(limb).curves.items(), np.array(directions, float), strict=True)
    recruitment = Recruitment({name: replace(own, direction=line) for (name, own), line in pairs})
    assert len(recruitment_plots.feasible_figure(recruitment).axes) == shadows
    assert recruitment_plots.maps_figure(recruitment, cells=4).axes[0].get_xlabel() == label
    assert recruitment_plots.ellipses_figure(recruitment).axes[0].get_xlabel() == label


def test_the_toys_noisy_muscle_is_bang_bang_only_under_the_probabilistic_controller():
    example = runpy.run_path(str(ROOT / "examples/two_muscles.py"))
    panels = recruitment_plots.levels_figure(example["toy"](), accuracy=100, effort=1).axes
    # By the true curve, the share of its plateau that muscle 2 is asked for.
    deterministic, probabilistic = (expit(25 * (panel.lines[1].get_ydata() - 0.4)) for panel in panels[:2])
    assert np.mean(np.abs(deterministic - 0.5) < 0.45) > 0.25
    assert (np.abs(probabilistic - 0.5) > 0.45).all() and np.count_nonzero(np.diff(probabilistic > 0.5)) == 1


def test_the_manuals_python_runs(tmp_path, monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/recruitment.md").read_text(), re.DOTALL)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    np.testing.assert_allclose(names["command"].mean, [3, 4], atol=0.2)
