import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import eomgen as eg
from eomgen.cli import main
from eomgen.cli.trials import read_signals

SPRING = """
import sympy as sp
import eomgen as eg

k = sp.Symbol("k")
x = eg.Prismatic("x", eg.ground, eg.Body("mass", mass=1), axis="x")
model = eg.Model("spring", values={k: 1})
model.add(x, eg.Spring("spring", x, k), eg.Actuator("F", x))
"""
HINGE = """<robot name="hinge"><link name="base"/>
<link name="arm"><inertial><mass value="1"/>
<inertia ixx="2" iyy="2" izz="2" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="j" type="continuous"><parent link="base"/><child link="arm"/></joint></robot>"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"spring.py": SPRING, "hinge.urdf": HINGE, "cut.urdf": HINGE[:90], "old.csv": "old"}
    files |= {"empty.py": "", "broken.py": "import eomgen\n1 / 0", "leaves.py": "raise SystemExit"}
    for name, text in files.items():
        Path(name).write_text(text)


def eomgen(line):
    return main(line.split())


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def test_the_default_job_as_a_process():
    line = "-m eomgen simulate double_pendulum --csv out.csv --plot out.png"
    done = subprocess.run([sys.executable, *line.split()], capture_output=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, b"")
    rows = table("out.csv")
    a, b, u, v = (rows[x] for x in ("shoulder", "elbow", "shoulder_dot", "elbow_dot"))
    kinetic = 2 * u**2 / 3 + v**2 / 6 + u * v * np.cos(a - b) / 2
    assert np.ptp(kinetic - 9.81 * (1.5 * np.cos(a) + 0.5 * np.cos(b))) < 1e-6 < np.ptp(a)
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from eomgen.cli import main; main(['--help']);"
        "sys.exit(bool({'numpy', 'sympy', 'scipy', 'matplotlib'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert done.returncode == 0
    assert b"simulate" in done.stdout


def test_a_parameter_with_no_value_points_to_the_option(capsys):
    Path("bare.py").write_text(SPRING.replace(", values={k: 1}", ""))
    assert eomgen("simulate bare.py") == 1
    assert "--set" in capsys.readouterr().err
    assert eomgen("simulate bare.py --set k=1 --backend numpy") == 0


@pytest.mark.parametrize("how", ["", "--dt 0.002", "--method radau --rtol 1e-8 --max-step 0.1"])
def test_simulate_takes_values_a_state_and_inputs(how):
    line = "simulate spring.py --set k=4 --initial x=1 --input F=2 --duration 0.75 --every 0.1"
    assert eomgen(f"{line} --energy --backend numpy --csv old.csv {how}") == 0
    rows = table("old.csv")
    assert rows["t"].tolist() == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75]
    assert_allclose(rows["x"], 0.5 + 0.5 * np.cos(2 * rows["t"]), atol=1e-7)
    assert_allclose(rows["energy"], 2 * rows["x"], atol=1e-7)


def test_simulate_prints_a_summary_of_a_robot(capsys):
    assert eomgen("simulate hinge.urdf --initial j_dot=2 --backend numpy") == 0
    assert ["j", "0", "10", "0", "10"] in map(str.split, capsys.readouterr().out.splitlines())


@pytest.mark.slow
def test_rigid_contact_has_a_default_step_and_a_gif():
    line = "simulate bouncing_ball --duration 0.05 --csv out.csv --gif out.gif --backend numpy"
    assert eomgen(line) == 0
    rows = table("out.csv")
    assert_allclose(np.diff(rows["t"]), 1e-3)
    assert rows["ball_y_dot"][-1] == pytest.approx(-9.81 * 0.05)
    with Image.open("out.gif") as gif:
        assert gif.n_frames == 26


def test_derive(capsys):
    for method in ("newton-euler", "lagrange"):
        assert eomgen(f"derive spring.py --method {method}") == 0
        assert "x'' = F - k*x" in capsys.readouterr().out
    assert eomgen("derive spring.py --format steps") == 0
    assert "M u' = f" in capsys.readouterr().out
    assert eomgen("derive spring.py -o report.tex --diagram bodies.pdf") == 0
    assert r"\begin{document}" in Path("report.tex").read_text()
    assert Path("bodies.pdf").read_bytes().startswith(b"%PDF")


def test_long_equations_come_as_steps(capsys, monkeypatch):
    monkeypatch.setattr("eomgen.equations.presentation.READABLE_ENTRIES", 2)
    assert eomgen("derive double_pendulum") == 0
    assert "M u' = f" in capsys.readouterr().out
    assert eomgen("derive double_pendulum --format equations") == 1
    assert "--format steps" in capsys.readouterr().err


def test_generate(capsys):
    assert eomgen("generate spring.py --language numpy --set k=4 --functions rhs -o code") == 0
    module = runpy.run_path(capsys.readouterr().out.strip())
    assert_allclose(module["rhs"](0, [1, 0], [0]), [0, -4])
    assert eomgen("generate hinge.urdf -o code") == 0
    assert sorted(Path(x).suffix for x in capsys.readouterr().out.split()) == [".c", ".h"]


def test_verify_sets_the_exit_status(capsys):
    assert eomgen("verify spring.py --backend numpy") == 0
    Path("light.py").write_text(SPRING.replace("mass=1", "mass=0"))
    assert eomgen("verify light.py --backend numpy") == 1
    assert "FAILED" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("simulate double_pendlum", "Did you mean 'double_pendulum'"),
        ("simulate missing.urdf", "missing.urdf"),
        ("simulate cut.urdf --csv old.csv", "cut.urdf"),
        ("derive empty.py", "must define a Model"),
        ("derive broken.py", "line 2: ZeroDivisionError"),
        ("derive leaves.py", "SystemExit"),
        ("derive eye --floating", "does not apply"),
        ("derive eye -o report.doc", "names no format"),
        ("derive eye --format steps --reduced", "are for reports"),
        ("derive eye -o report.md --diagram bodies.doc", "no picture format"),
        ("derive spring.py --format text -o spring.py", "would overwrite"),
        ("generate eye --functions rsh", "Did you mean 'rhs'"),
        ("generate eye -o old.csv", "Cannot make the folder"),
        ("verify eye --states 0", "from 1 to"),
        ("simulate cantilever", "nothing moves"),
        ("simulate eye --duration -1", "not a positive number"),
        ("simulate eye --dt nan", "not a positive number"),
        ("simulate eye --every 1e-12", "rows"),
        ("simulate eye --set K", "not a name and a number"),
        ("simulate eye --set K=1+1", "not a name and a number"),
        ("simulate eye --set K=1 --set K=2", "given twice"),
        ("simulate eye --set k=1", "Did you mean 'K'"),
        ("simulate eye --initial teta=1", "Did you mean 'theta'"),
        ("simulate eye --input taw=1", "Did you mean 'tau'"),
        ("simulate eye --method rk4", "needs a step"),
        ("simulate eye --names theta", "Add --plot"),
        ("simulate spring.py --set k=-1e6 --initial x=1 --dt 0.01 --csv old.csv", "not finite"),
    ],
)
def test_a_bad_file_or_option_gives_one_line_and_changes_nothing(line, message, capsys):
    before = {x: x.read_bytes() for x in Path().iterdir()}
    assert eomgen(line) != 0
    out, error = capsys.readouterr()
    assert (out, len(error.splitlines())) == ("", 1)
    assert message in error
    assert {x: x.read_bytes() for x in Path().iterdir()} == before


@pytest.mark.parametrize(
    "other",
    [
        "--plot missing/a.png",
        "--plot a.doc",
        "--gif a.png",
        "--plot .",
        "--gif old.csv",
        "--plot a.png --names y",
    ],
)
def test_outputs_are_checked_before_the_run(other, monkeypatch):
    monkeypatch.setattr(eg, "simulate", lambda *_, **__: pytest.fail("It ran."))
    assert eomgen(f"simulate spring.py --csv old.csv {other}") == 1


def test_a_late_failure_leaves_every_output_as_it_was(monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(eg, "plot", interrupted)
    before = set(Path().iterdir())
    assert eomgen("simulate spring.py --backend numpy --csv old.csv --plot out.png") == 130
    assert (Path("old.csv").read_text(), set(Path().iterdir())) == ("old", before)


CRANK = """
import eomgen as eg

model = eg.Model("crank")
hinge = eg.Revolute("a", eg.ground, eg.Body("crank", 1, (1, 0, 0)), axis="z")
model.add(hinge, eg.Prescribed("motor", hinge, 3 * eg.t))
"""


@pytest.mark.slow
def test_a_motion_that_is_all_prescribed_is_written_plotted_and_viewed():
    Path("crank.py").write_text(CRANK)
    assert not eomgen("simulate crank.py --duration 1 --every 0.5 --csv a.csv --plot a.png")
    assert_allclose(table("a.csv")["a"], [0, 1.5, 3])
    assert not eomgen("view crank.py a.csv -o a.gif --fps 2")
    with Image.open("a.gif") as gif:
        assert gif.n_frames == 3


@pytest.mark.slow
def test_names_may_be_those_of_contacts_and_prescribed_coordinates():
    Path("two.py").write_text(
        CRANK + 'model.add(eg.Prismatic("x", eg.ground, eg.Body("b", 1), axis="x"))'
    )
    assert not eomgen("simulate two.py --duration 0.1 --plot a.png --names a x")
    (contact,) = eg.models.load("bouncing_ball").parts_of(eg.Contact)
    assert not eomgen(f"simulate bouncing_ball --duration 0.1 --plot a.png --names {contact.name}")


def test_activations_are_no_angles_whatever_the_header_says():
    Path("a.sto").write_text("a\ninDegrees=yes\nendheader\ntime\tsoleus_r\n0\t0.5\n1\t0.25\n")
    assert_allclose(read_signals("a.sto")["soleus_r"], [0.5, 0.25])
