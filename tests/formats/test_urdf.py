import json
import math
import warnings

import numpy as np
import pytest
import sympy as sp

import eomgen as eg
from eomgen.errors import FileError, LimitError

ROBOTS = [
    ("ur5", "fixed"),
    ("xarm7", "fixed"),
    ("panda", "fixed"),
    ("solo12", "fixed"),
    ("solo12", "floating"),
    ("g1", "fixed"),
    ("g1", "floating"),
]


def link(name, mass=1, moments=(1, 1, 1), ixy=0, origin=""):
    xx, yy, zz = moments
    return (
        f'<link name="{name}"><inertial>{origin}<mass value="{mass}"/>'
        f'<inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="{ixy}" ixz="0" iyz="0"/></inertial></link>'
    )


def joint(name="j", parent="root", child="a", kind="revolute", inside=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f"{inside}</joint>"
    )


@pytest.fixture
def load(tmp_path):
    """Load a robot whose line 1 is <robot>, line 2 the link `root`, and the rest as given."""

    def load(*lines, **options):
        path = tmp_path / "robot.urdf"
        text = "\n".join(['<robot name="r">', '<link name="root"/>', *lines, "</robot>"])
        path.write_text(text, encoding="utf-8")
        return eg.load_urdf(path, **options)

    return load


def numeric(model):
    return eg.compile(model, backend="numpy")


def reference(shared, name, base, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is left out")
        model = eg.load_urdf(
            shared / f"robots/{name}.urdf",
            floating=base == "floating",
            damping=False,
            mimic=False,
            **options,
        )
    return model, json.loads((shared / f"robots/{name}.json").read_text())


def assert_matches(dyn, answers, base):
    free = [f"base_{x}" for x in ("x", "y", "z", "qw", "qx", "qy", "qz")] * (base == "floating")
    assert list(dyn.coordinate_names) == free + answers["joints"]
    for state in answers[base]:
        q, u = state["q"], state["u"]
        found = {
            "mass_matrix": dyn.mass_matrix(q),
            "tau": dyn.inverse_dynamics(q, u, state["udot"]),
            "udot": dyn.forward_dynamics(q, u, state["tau"]),
        }
        for key, value in found.items():
            assert np.abs(value - state[key]).max() <= 1e-9 * np.abs(state[key]).max(), key


@pytest.mark.parametrize(
    ("name", "base", "backend"),
    [
        pytest.param(*robot, backend, marks=[pytest.mark.slow] * (backend == "c" and i > 0))
        for backend in ("numpy", "c")
        for i, robot in enumerate(ROBOTS)
    ],
)
def test_robots_match_pinocchio(shared, name, base, backend):
    model, answers = reference(shared, name, base)
    assert_matches(eg.compile(model, backend=backend), answers, base)


def test_a_symbolic_robot_matches_at_its_nominal_values(shared):
    model, answers = reference(shared, "xarm7", "fixed", symbolic=True)
    dyn = numeric(model)
    assert set(dyn.parameter_names) == set(model.values) > {"link1_mass", "joint1_origin_z"}
    assert_matches(dyn, answers, "fixed")


def test_the_pandas_fingers_move_together(shared):
    with pytest.warns(eg.EomgenWarning, match="mu_viscous"):
        model = eg.load_urdf(shared / "robots/panda.urdf", damping=False)
    state = json.loads((shared / "robots/panda.json").read_text())["fixed"][0]
    G = np.vstack([np.eye(8), np.eye(8)[7]])
    free = numeric(reference(shared, "panda", "fixed")[0]).mass_matrix(G @ state["q"][:8])
    assert numeric(model).mass_matrix(state["q"][:8]) == pytest.approx(G.T @ free @ G, abs=1e-12)


def test_the_inertial_frame_is_turned(load):
    turned = link("a", 1, (2, 3, 4), 0.5, f'<origin rpy="0 0 {math.pi / 6}"/>')
    for symbolic in (False, True):
        M = numeric(load(turned, joint(), symbolic=symbolic)).mass_matrix([0])
        assert M[0, 0] == pytest.approx(1.8169873, abs=1e-7)


def test_defaults_and_axes(load):
    model = load(
        link("a"),
        '<link name="b"/>',
        '<link name="c"><inertial><mass value="2"/></inertial></link>',
        joint(),
        joint("k", "a", "b", "prismatic", '<axis xyz="0 0 2"/>'),
        joint("w", "b", "c", "fixed", '<axis xyz="0 0 0"/>'),
    )
    assert [list(model[name].axis) for name in "jk"] == [[1, 0, 0], [0, 0, 1]]
    assert [model[name].mass for name in ("root", "a", "b", "c")] == [0, 1, 0, 2]
    assert numeric(model).forward_dynamics([0, 0], [0, 0]) == pytest.approx([0, -9.81])
    assert not eg.derive(model).inputs


def test_roll_pitch_and_yaw_are_about_fixed_axes(load):
    model = load(link("a"), joint(inside='<origin xyz="1 2 3" rpy="0.1 0.2 0.3"/>'))
    frame = model["j"].parent
    assert list(frame.position) == [1, 2, 3]
    assert (frame.rotation - eg.rotation("zyx", 0.3, 0.2, 0.1)).norm() < 1e-15


def test_only_right_angles_to_eleven_digits_are_made_exact(load):
    def turned(angle):
        return load(link("a"), joint(inside=f'<origin rpy="{angle} 0 0"/>'))["j"].parent.rotation

    assert turned("1.57079632679") == eg.rotation("x", sp.pi / 2)
    assert turned("-3.14159265359") == eg.rotation("x", sp.pi)
    assert float(turned("1.570796327")[1, 1]) == math.cos(1.570796327)


def test_a_continuous_joint_has_one_coordinate_that_does_not_wrap(load):
    dyn = numeric(load(link("a"), joint(kind="continuous")))
    assert list(dyn.coordinate_names) == ["j"]
    assert eg.simulate(dyn, (0, 10), [0, 1])["j"][-1] == pytest.approx(10)


def test_a_planar_joint_moves_across_its_axis(load):
    inside = '<axis xyz="0 1 0"/><dynamics damping="4"/>'
    model = load(link("a", 2), joint(kind="planar", inside=inside))
    dyn = numeric(model)
    assert list(dyn.coordinate_names) == ["j_z", "j_x", "j_angle"]
    assert "j_angle_damping" in model
    assert dyn.forward_dynamics([0, 0, 0], [0, 1, 1]) == pytest.approx([-9.81, -2, -4])


def test_a_floating_joint_falls(load):
    dyn = numeric(load(link("a"), joint(kind="floating")))
    assert dyn.forward_dynamics([0, 0, 0, 1, 0, 0, 0], [0] * 6) == pytest.approx(
        [0, 0, -9.81, 0, 0, 0]
    )


def test_mimic_has_a_multiplier_and_an_offset(load):
    mimic = '<mimic joint="j" multiplier="2" offset="0.25"/>'
    parts = link("a"), link("b"), joint("k", "a", "b", inside=mimic), joint()
    model = load(*parts)
    assert eg.derive(model).mass_matrix == sp.Matrix([10])
    assert model["k_mimic"].expression == 2 * model["j"].q + 0.25
    assert [q.name for q in eg.derive(load(*parts, mimic=False)).q] == ["k", "j"]


def test_damping_is_applied_unless_declined(load):
    parts = link("a"), joint(inside='<dynamics damping="3"/>')
    assert numeric(load(*parts)).forward_dynamics([0], [1]) == pytest.approx([-3])
    assert load(*parts)["j_damping"].coefficient == 3
    assert "j_damping" not in load(*parts, damping=False)


def test_limits_stop_a_joint_and_friction_slows_it(load):
    inside = '<limit lower="-1" upper="0.5" effort="1" velocity="1"/><dynamics friction="2"/>'
    dyn = numeric(load(link("a"), joint(inside=inside), limits=True))
    ends = [eg.simulate(dyn, (0, 0.6), [0, speed], dt=0.005)["j"][-1] for speed in (1, 4, -4)]
    assert ends == pytest.approx([1**2 / (2 * 2), 0.5, -1], abs=0.005)


@pytest.mark.parametrize(
    ("kind", "bounds", "expected"),
    [
        ("prismatic", 'upper="2"', (0, 2)),
        ("revolute", 'lower="-inf" upper="2"', (None, 2)),
        ("revolute", 'lower="-INF" upper="inf"', None),
        ("revolute", 'effort="3"', None),
        ("continuous", 'lower="-1" upper="1"', None),
        ("fixed", 'lower="0" upper="0"', None),
    ],
)
def test_which_joints_have_limits(load, kind, bounds, expected):
    parts = link("a"), joint(kind=kind, inside=f"<limit {bounds}/>")
    found = [(x.lower, x.upper) for x in load(*parts, limits=True).parts_of(eg.Limit)]
    assert found == ([expected] if expected else [])
    assert not load(*parts).parts_of(eg.Limit)


def test_limits_the_wrong_way_round_are_refused(load):
    with pytest.raises(FileError, match="line 4: Limit 'j_limit' runs from 1 to -1"):
        load(link("a"), joint(inside='<limit lower="1" upper="-1"/>'), limits=True)


def test_symbolic_names_only_what_is_not_zero(load):
    body = link("a", 2, (3, 4, 5), origin='<origin xyz="0 0.5 0"/>')
    model = load(body, joint(inside='<origin xyz="0 0 7"/>'), symbolic=True)
    expected = {"a_mass": 2, "a_com_y": 0.5, "a_ixx": 3, "a_iyy": 4, "a_izz": 5, "j_origin_z": 7}
    assert model.values == expected
    eom = eg.derive(model)
    p = {symbol.name: symbol for symbol in eom.parameters}
    assert sp.expand(eom.mass_matrix[0]) == p["a_ixx"] + p["a_mass"] * p["a_com_y"] ** 2


def test_all_that_is_left_out_is_named_in_one_warning(load):
    with pytest.warns(eg.EomgenWarning) as caught:
        load(
            link("a"),
            '<link name="b"><intertial/><visual/></link>',
            joint(inside='<origin xzy="1 0 0"/><dynamics friction="2" stiffness="5" K="0"/>'),
            joint("k", "a", "b", "floating", '<dynamics damping="1"/><origin/><origin/>'),
            '<gazebo reference="a"><gravity>false</gravity><mu1>1</mu1></gazebo>',
            '<gazebo reference="b"><gravity>true</gravity><static>0</static></gazebo>',
            '<loop_joint name="closing"/>',
        )
    (warning,) = caught
    assert str(warning.message).split("left out: ")[1].rstrip(".").split("; ") == [
        "<intertial> in <link> of 'b'",
        "xzy in <origin> of 'j'",
        "stiffness in <dynamics> of 'j'",
        "the friction (limits=True applies it) of 'j'",
        "a second <origin> of 'k'",
        "the damping of 'k'",
        "<gravity> in <gazebo> of 'a'",
        "<loop_joint> of 'closing'",
    ]
    assert warning.filename == __file__


def test_simulators_settings_and_a_planar_limit_are_named(load):
    with pytest.warns(eg.EomgenWarning) as caught:
        load(
            link("a"),
            joint("j", "root", "a", "planar", '<limit lower="-1" upper="1"/>'),
            '<mujoco><option gravity="0 0 0" density="0"/><compiler settotalmass="9"/></mujoco>',
            '<mujoco><option gravity="0 0 -9.81"/><compiler meshdir="meshes"/></mujoco>',
            '<gazebo><plugin filename="libLiftDragPlugin.so"/><plugin filename="imu"/></gazebo>',
            limits=True,
        )
    assert str(caught[0].message).split("left out: ")[1].rstrip(".").split("; ") == [
        "the limit of 'j'",
        "the gravity of <option> in <mujoco>",
        "the settotalmass of <compiler> in <mujoco>",
        "the plugin 'libLiftDragPlugin.so' in <gazebo>",
    ]


def test_an_impossible_inertia_loads_with_a_warning(load):
    with pytest.warns(eg.EomgenWarning, match="inertia of 'a'"):
        model = load(link("a", moments=(1, 1, 5)), joint())
    assert model["a"].inertia == sp.diag(1, 1, 5)
    load(link("a", moments=(0.08333, 0.08333, 0.16667)), joint())  # A plate, rounded.


def test_names_stay_text(load):
    name = "__import__('os') */ θ"
    model = load(link(name), link("ground"), joint(name, child=name), joint("k", name, "ground"))
    assert [body.name for body in model.bodies] == ["root", name, "ground_link"]
    dyn = numeric(load(link(name), joint(name, child=name), symbolic=True))
    assert list(dyn.coordinate_names) == [name]
    assert dyn.mass_matrix([0]) == 1


A, B = link("a"), link("b")
FAULTS = [
    ([A, "<joint>"], 5, "mismatched tag"),
    ([A], 3, "'root', 'a' have no parent"),
    ([A, A], 4, "a second link is named 'a'"),
    ([A, B, joint(), joint(child="b")], 6, "a second joint is named 'j'"),
    (["<link/>"], 3, "<link> has no name"),
    ([A, joint(parent="roots")], 4, "'roots', which is not a link. Did you mean 'root'"),
    ([A, '<joint name="j" type="fixed"><child link="a"/></joint>'], 4, "has no <parent>"),
    ([A, joint(kind="revolut")], 4, "no joint type 'revolut'. Did you mean 'revolute'"),
    ([A, B, joint(), joint("k", "b", "a")], 6, "child of both 'j' and 'k'"),
    ([A, B, joint("j", "b", "a"), joint("k", "a", "b")], "[56]", "form a cycle"),
    ([A, joint(), joint("k", "a", "root")], "[45]", "form a cycle"),
    ([A, joint(parent="a")], 4, "form a cycle"),
    ([A, joint(inside='<axis xyz="0 0 0"/>')], 4, "has no direction"),
    ([A, joint(inside='<origin xyz="1 2"/>')], 4, "xyz of <origin> is '1 2'"),
    ([A, joint(inside='<origin xyz="0,1 0 0"/>')], 4, "is '0,1 0 0'"),
    ([A, joint(inside='<origin rpy="pi/2 0 0"/>')], 4, "is 'pi/2 0 0'"),
    ([link("a", "nan"), joint()], 3, "value of <mass> is 'nan'"),
    ([link("a", -1), joint()], 3, "negative mass"),
    (['<link name="a"><inertial><origin/></inertial></link>', joint()], 3, "has no <mass>"),
    ([A.replace('ixx="1"', ""), joint()], 3, "has no ixx"),
    ([A, joint(inside='<mimic joint="j"/>')], 4, "mimic in a cycle"),
    ([A, joint(inside='<mimic joint="x"/>')], 4, "mimics 'x', which is not a joint"),
    (
        [A, B, joint(kind="fixed"), joint("k", "a", "b", inside='<mimic joint="j"/>')],
        6,
        "both must be revolute",
    ),
    (['<xacro:include filename="arm.xacro"/>'], 3, "<xacro:include> is unexpanded xacro"),
    ([link("a", "${m}"), joint()], 3, "'..m.' is unexpanded xacro"),
    ([link("$(arg prefix)a")], 3, "unexpanded xacro"),
]


@pytest.mark.parametrize(("lines", "line", "cause"), FAULTS)
def test_a_bad_file_gets_one_line_with_the_place_and_the_cause(load, lines, line, cause):
    with pytest.raises(FileError, match=rf"robot\.urdf', line {line}: .*{cause}") as caught:
        load(*lines)
    assert "\n" not in str(caught.value)


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "robot.urdf"
    with pytest.raises(FileError, match="Cannot read"):
        eg.load_urdf(path)
    for text, cause in [("", "no element"), ("<sdf/>", "this is <sdf>"), ("<robot/>", "no <link>")]:
        path.write_text(text)
        with pytest.raises(FileError, match=cause):
            eg.load_urdf(path)


def test_floating_is_refused_where_it_would_clash(load):
    with pytest.raises(FileError, match="already floats"):
        load(A, joint(kind="floating"), floating=True)
    with pytest.raises(FileError, match="adds a joint named 'base'"):
        load(A, joint("base"), floating=True)


def test_too_many_links_are_refused(load):
    with pytest.raises(LimitError, match="5000 links"):
        load(*(f'<link name="l{i}"/>' for i in range(5000)))


def test_quaternions_from_version_1_1(tmp_path):
    text = f"""<robot name="r" version="1.1"><link name="root"/>
    {link("a", 2, (0.1, 0.2, 0.25), 0.01, '<origin xyz="0.5 0.1 0" quat_xyzw="1 2 3 4"/>')}
    {joint(inside='<origin quat_xyzw="0.1 0.2 0.3 0.9"/><axis xyz="0 1 0"/>')}</robot>"""

    def torque(text):
        (tmp_path / "r.urdf").write_text(text)
        return numeric(eg.load_urdf(tmp_path / "r.urdf")).inverse_dynamics([0.3], [0], [1])[0]

    # The reference numbers are Pinocchio 4.1's, which reads the file with urdfdom.
    assert torque(text) == pytest.approx(-6.8498498383, abs=1e-9)
    with pytest.warns(eg.EomgenWarning, match="quat_xyzw .*1.1.* of 'a', 'j'"):
        assert torque(text.replace("1.1", "1.0")) == pytest.approx(-8.6718509583, abs=1e-9)
    with pytest.raises(FileError, match="line 3: .*both rpy and quat_xyzw"):
        torque(text.replace("<origin quat", '<origin rpy="0 0 0" quat'))


@pytest.mark.parametrize(
    ("moments", "ixy", "rpy", "expected"),
    [
        ((-3e-20, -3e-20, 0), 1e-21, "0 0 0", 0),
        ((0.5, -1e-9, 0.5), 0, "0 0 0", 0.5),
        ((0.5, 0.5, 1), 0.5, "0 0 0.7853981633974483", 0),  # A rod, turned onto x.
        ((0.5, 0.5, 1), -0.5, "0 0 -0.7853981633974483", 0),
    ],
)
def test_an_inertia_that_is_zero_but_for_rounding(load, moments, ixy, rpy, expected):
    model = load(link("a", 2, moments, ixy, f'<origin xyz="0 1 0" rpy="{rpy}"/>'), joint())
    assert numeric(model).mass_matrix([0])[0, 0] == pytest.approx(2 + expected)


def test_a_spherical_joint(load):
    body = link("a", 2, (0.1, 0.1, 0.1), origin='<origin xyz="0 0 -0.5"/>')
    with pytest.warns(eg.EomgenWarning, match="the damping of 'j'"):
        model = load(body, joint(kind="spherical", inside='<dynamics damping="1"/>'))
    assert np.allclose(numeric(model).mass_matrix([1, 0, 0, 0]), np.diag([0.6, 0.6, 0.1]))


def test_xacro_left_where_nothing_is_read(load):
    visual = '<link name="a"><visual><origin xyz="${x} 0 0"/><xacro:color/></visual></link>'
    rest = '<xacro:property name="x" value="1"/><transmission><joint name="${j}"/></transmission>'
    assert load(visual, joint(), rest)["j"].child.body.name == "a"
