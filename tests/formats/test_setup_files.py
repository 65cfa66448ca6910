"""XML in general, and OpenSim's ExternalLoads and inverse kinematics setups."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eomgen import biomech as bm
from eomgen.errors import ArgumentError, FileError
from eomgen.formats.xml import place, read_xml

LOADS = r"""<OpenSimDocument Version="40000"><ExternalLoads><objects>
<ExternalForce name="push">
  <applied_to_body> /bodyset/foot </applied_to_body>
  <force_identifier> F </force_identifier>
  <point_identifier>p_</point_identifier>
</ExternalForce>
<ExternalForce name="off"><appliesForce>false</appliesForce></ExternalForce>
</objects><datafile>C:\lab\data.mot</datafile></ExternalLoads></OpenSimDocument>
"""
DATA = """inDegrees=yes
endheader
time Fy Fx Fz p_x p_y p_z Foot_switch
0 100 0 0 0.3 0 0 1
1 2 1 0 NaN NaN NaN 0
"""
SETUP = """<OpenSimDocument><InverseKinematicsTool>
<IKTaskSet><objects>
<IKMarkerTask name="toe"><weight> 2.5 </weight></IKMarkerTask>
<IKMarkerTask name="heel"><apply>FALSE</apply><weight>1</weight></IKMarkerTask>
<IKCoordinateTask name="knee">
  <weight>3</weight><value_type>manual_value</value_type><value>0.5</value>
</IKCoordinateTask>
<IKCoordinateTask name="hip"><weight>1</weight><value_type>from_file</value_type></IKCoordinateTask>
</objects></IKTaskSet>
<time_range>0.5 Inf</time_range><marker_file>walk.trc</marker_file>
<coordinate_file>Unassigned</coordinate_file>
</InverseKinematicsTool></OpenSimDocument>
"""


@pytest.fixture
def save(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "data.mot").write_text(DATA)
        (tmp_path / "setup.xml").write_text(text, encoding=encoding)
        return tmp_path / "setup.xml"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_xml_keeps_tags_as_written_and_knows_their_lines(save, encoding):
    root = read_xml(save("<a>\n<b::c/>\n<xacro:d>θ</xacro:d></a>", encoding))
    assert [(child.tag, child.text) for child in root] == [("b::c", None), ("xacro:d", "θ")]
    assert place(root[1]).endswith("setup.xml', line 3")


def test_external_loads(save):
    [load] = bm.read_external_loads(save(LOADS))
    assert (load.body, load.axes, load.point_frame) == ("foot", "ground", "ground")
    assert_array_equal(load.force, [[0, 100, 0], [0, 0, 0]])
    # The point of application counts, and an unloaded plate's missing one does no harm.
    assert_allclose(load.moment, [[0, 0, 30], [0, 0, 0]])


def test_a_force_with_no_point_acts_at_the_bodys_origin(save):
    [load] = bm.read_external_loads(save(LOADS.replace("p_<", "<")))
    assert load.point_frame == "foot"
    assert not load.point.any()
    with pytest.raises(ArgumentError, match="depends on the motion"):
        _ = load.moment


def test_written_loads_read_back(tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 3, 4, 3))
    loads = [
        bm.ExternalLoad(name, "a<b", range(4), *vectors, point_frame="hand")
        for name, vectors in zip(["grip", "grip 2"], values, strict=True)
    ]
    bm.write_external_loads(loads, tmp_path / "loads.xml")
    for back, load in zip(bm.read_external_loads(tmp_path / "loads.xml"), loads, strict=True):
        assert (back.name, back.body, back.point_frame) == (load.name, "a<b", "hand")
        assert_array_equal(back.series.stack(), load.series.stack())


def test_ik_setup(save, tmp_path):
    setup = bm.read_ik_setup(save(SETUP))
    assert setup.marker_weights == {"toe": 2.5}
    assert setup.coordinate_tasks == {"knee": (3, 0.5), "hip": (1, "file")}
    assert setup.t_span == (0.5, np.inf)
    assert (setup.marker_file, setup.coordinate_file) == (tmp_path / "walk.trc", None)


def test_ik_tasks_in_a_file_of_their_own(save, tmp_path):
    tasks = SETUP[SETUP.index("<IKTaskSet>") : SETUP.index("<time_range>")]
    (tmp_path / "tasks.xml").write_text(tasks)
    setup = bm.read_ik_setup(save(SETUP.replace(tasks, '<IKTaskSet file="tasks.xml"/>')))
    assert setup.marker_weights == {"toe": 2.5}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_xml, "<a>\n<b></a>", "line 2: mismatched tag"),
        (read_xml, "", "line 1: no element found"),
        (bm.read_external_loads, SETUP, "line 1: this holds <InverseKinematicsTool>"),
        (bm.read_external_loads, LOADS.replace("p_<", "q_<"), "line 2: 0 columns"),
        (bm.read_external_loads, LOADS.replace("/bodyset/foot", ""), "line 2: .*applied_to_body"),
        (bm.read_ik_setup, SETUP.replace("2.5", "2,5"), "line 3: <weight> is '2,5'"),
        (bm.read_ik_setup, SETUP.replace("2.5", "-1"), "line 3: 'toe' has weight -1"),
        (bm.read_ik_setup, SETUP.replace('"hip"', '"knee"'), "line 8: .*used twice"),
        (bm.read_ik_setup, SETUP.replace("Inf", "0.1"), "ends before it starts"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_file_and_line(save, read, text, message):
    with pytest.raises(FileError, match=f"setup.xml.*{message}"):
        read(save(text))


def test_the_walks_files(shared):
    folder = shared / "biomech/opensim/gait2354"
    right, left = bm.read_external_loads(folder / "subject01_walk1_grf.xml")
    assert (right.body, left.body, round(right.series.rate, 9)) == ("calcn_r", "calcn_l", 600)
    assert_array_equal(right.force[0], [101.5119767, 745.4661142, -47.44870554])
    assert_array_equal(left.torque[0], [1.5550397, -0.75741936, 6.88030347])

    setup = bm.read_ik_setup(folder / "subject01_Setup_IK.xml")
    reference = json.loads((folder / "reference/ik_weights.json").read_text())
    assert setup.marker_weights == reference["IKMarkerTask"]
    assert setup.coordinate_tasks["mtp_angle_l"] == (1000, "default")
    assert setup.t_span == (0.4, 1.6)


def test_xml_in_the_code_page_that_it_declares(save):
    root = read_xml(save('<?xml version="1.0" encoding="ISO-8859-1"?><a name="fémur"/>', "latin-1"))
    assert root.get("name") == "fémur"


def test_a_name_too_long_for_a_file_does_not_stop_the_setup(tmp_path):
    body = f"<IKTaskSet/><marker_file>{'x' * 5000}</marker_file>"
    (tmp_path / "ik.xml").write_text(f"<InverseKinematicsTool>{body}</InverseKinematicsTool>")
    assert bm.read_ik_setup(tmp_path / "ik.xml").marker_file.name == "x" * 5000


def test_loads_whose_columns_would_share_a_name_are_refused(tmp_path):
    loads = [bm.ExternalLoad(x, "foot", [0], torque=(1, 0, 0)) for x in ("left foot", "left_foot")]
    with pytest.raises(ValueError, match="same name"):
        bm.write_external_loads(loads, tmp_path / "loads.xml")


def test_a_loads_new_series_is_converted_by_its_units():
    load = bm.ExternalLoad("left", "foot", [0], force=(0, 1, 0), point=(500, 0, 0))
    labelled = load.series.with_channels(load.series, {"point": "mm"})
    assert load.with_series(labelled).point[0] == pytest.approx([0.5, 0, 0])
