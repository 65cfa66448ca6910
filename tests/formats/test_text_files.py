"""TRC, MOT and tables: clean, as people save them, and broken."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from eomgen import biomech as bm
from eomgen.errors import ArgumentError, EomgenWarning, FileError
from eomgen.formats.lab.mot import looks_like_rotation

TRC = """\
PathFileType\t4\t(X/Y/Z)\twalk.trc
DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\tOrigDataRate\tOrigDataStartFrame\tOrigNumFrames
60.00\t60.00\t4\t2\tmm\t60.00\t1\t4
Frame#\tTime\theel\t\t\ttoe\t\t
\t\tX1\tY1\tZ1\tX2\tY2\tZ2

1\t0.000\t1000.5\t20\t-30\t1200\t25\t-35
2\t0.017\t1001.5\t21\t-31\t1201\t26\t-36
3\t0.033\t1002.5\t22\t-32\t1202\t27\t-37
4\t0.050\t1003.5\t23\t-33\t1203\t28\t-38
"""
MOT = """\
Coordinates
version=1
nRows=3
nColumns=3
inDegrees=yes
endheader
time\tknee\tpelvis_tx
0.0\t90\t0.9
0.5\t45.0\t1.0
1.0\t-180\t1.1
"""
TABLE = "Time [ms]\tx[cm]\tangle(deg)\n0\t1.5\t90\n10\t2.5\t180\n20\t-3.5\t0\n"


def decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED = {
    "clean": str,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "spaces": lambda text: text.replace(" [", "[").replace("\t", "   "),
    "padded": lambda text: text.replace("\t", " \t  "),
    "trailing tabs": each_line(lambda line: line + "\t\t\t"),
    "blank rows": each_line(lambda line: line + "\n\t\t\n"),
    "no last newline": str.rstrip,
    "commas": lambda text: text.replace("\t", ","),
    "semicolons": lambda text: decimal_commas(text).replace("\t", ";"),
    "tabs and decimal commas": decimal_commas,
    "quoted": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split("\t"))),
    "capitals": str.upper,
    "typeset minus": lambda text: text.replace("-", "−"),
}


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "data.txt").write_bytes(text.encode())
        return tmp_path / "data.txt"

    return write


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
class TestAsPeopleSaveThem:
    def test_trc(self, save, saved):
        markers = bm.read_trc(save(saved(TRC)))
        assert [name.lower() for name in markers] == ["heel", "toe"]
        assert_allclose(markers.t, np.arange(4) / 60, atol=1e-15)
        assert_allclose(markers.stack()[3], [[1.0035, 0.023, -0.033], [1.203, 0.028, -0.038]])

    def test_mot(self, save, saved):
        motion = bm.read_mot(save(saved(MOT)))
        assert_array_equal(motion.t, [0, 0.5, 1])
        assert_allclose(motion.stack(), [[np.pi / 2, 0.9], [np.pi / 4, 1], [-np.pi, 1.1]])

    def test_table(self, save, saved):
        table = bm.read_table(save(saved(TABLE)))
        assert list(table.units.values()) == ["m", "rad"]
        assert_allclose(table.t, [0, 0.01, 0.02])
        assert_allclose(table.stack(), [[0.015, np.pi / 2], [0.025, np.pi], [-0.035, 0]])


@pytest.mark.parametrize(
    ("read", "text", "old", "new", "message"),
    [
        (bm.read_trc, TRC, "mm", "furlong", "line 3: Units is 'furlong'"),
        (bm.read_trc, TRC, "toe", "heel", "line 4: 'heel' names two columns"),
        (bm.read_trc, TRC, "\t21\t", "\t2l\t", "line 8: '2l' is not a number"),
        (bm.read_trc, TRC, "1001.5", "1,001", "line 8: the comma in '1,001'"),
        (bm.read_trc, TRC, "0.033", "0.010", "line 9: time 0.01 follows 0.017"),
        (bm.read_trc, TRC, "0.033", "", "line 9: the time is missing"),
        (bm.read_trc, TRC, "\t-38\n", "", "line 10: .* 8 columns, but this row fills 7"),
        (bm.read_trc, TRC.replace("\t", " "), "1001.5 21 -31", "", "line 8: .* fills 5"),
        (bm.read_trc, MOT, "", "", "line 1: .* Is it a TRC file"),
        (bm.read_mot, MOT, "inDegrees=yes\n", "", "line 5: .* whether angles are in degrees"),
        (bm.read_mot, MOT, "=yes", "=maybe", "line 5: inDegrees is 'maybe'"),
        (bm.read_mot, MOT, "endheader", "", "no 'endheader'"),
        (bm.read_mot, MOT, "version=1", "DataType=Vec3", "line 2: DataType"),
        (bm.read_mot, MOT, "45.0", "45\t7", "line 9: .* 3 columns, but this row fills 4"),
        (bm.read_mot, MOT, "45.0", "inf", "line 9: a value is infinite"),
        (bm.read_table, TABLE, "Time", "Frame", "line 1: .* rate="),
        (bm.read_table, TABLE, "[ms]", "[mm]", "line 1: 'Time' is in mm"),
        (bm.read_table, TABLE + "mean\t1\t2\n", "", "", "line 5: 'mean' is not a number"),
        (bm.read_table, TABLE, "1.5\t90", "?\t?", "line 2: '\\?' is not a number"),
        (bm.read_table, "t;F\n0;1,234\n1;2,345\n", "", "", "line 2: the comma in '1,234'"),
        (bm.read_table, TABLE, "10\t", "#DIV/0!\t", "line 3: '#DIV/0!' is not a number"),
        (bm.read_table, "t;x;F\n0;1;1 234\n1;1;2 345\n", "", "", "line 2: '1 234' is not a number"),
        (bm.read_table, "0 1\n1 2\n", "", "", "line 1: no column names"),
        (bm.read_table, "\n\n", "", "", "is empty"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_file_and_line(save, read, text, old, new, message):
    with pytest.raises(FileError, match=f"data.txt.*{message}"):
        read(save(text.replace(old, new)))


def test_unreadable_files(tmp_path):
    with pytest.raises(FileError, match="absent.trc.*No such file"):
        bm.read_trc(tmp_path / "absent.trc")
    (tmp_path / "wide.mot").write_text(MOT, encoding="utf-16-le")  # With no byte-order mark.
    with pytest.raises(FileError, match="line 1: .*Save the file as UTF-8"):
        bm.read_mot(tmp_path / "wide.mot")


def test_a_spreadsheets_unicode_text(tmp_path):
    (tmp_path / "wide.txt").write_text("time\tθ [°]\n0\t90\n", encoding="utf-16", newline="\r\n")
    assert bm.read_table(tmp_path / "wide.txt")["θ"] == pytest.approx([np.pi / 2])


def test_a_blank_trc_cell_does_not_shift_the_columns(save):
    text = TRC.replace("1001.5\t21\t-31", "\t\t").replace("\t1202\t27\t-37", "")
    markers = bm.read_trc(save(text.replace("\t23\t", "\t\t")))
    assert_array_equal(np.isnan(markers["heel"]).all(axis=1), [0, 1, 0, 1])
    assert_array_equal(np.isnan(markers["toe"]).all(axis=1), [0, 0, 1, 0])
    assert_allclose(markers["toe"][1], [1.201, 0.026, -0.036])


def test_trc_settings_lined_up_by_extra_tabs(save):
    first, keys, values, rest = TRC.split("\n", 3)
    padded = "\n".join([first, keys, values.replace("\t", "\t\t "), rest])
    assert_array_equal(bm.read_trc(save(padded)).stack(), bm.read_trc(save(TRC)).stack())


def test_trc_in_metres(save):
    assert bm.read_trc(save(TRC.replace("mm", "m")))["toe"][0, 0] == 1200


def test_zeros_for_an_unseen_marker_are_gaps(save):
    with pytest.warns(EomgenWarning, match="'toe' jump to"):
        markers = bm.read_trc(save(TRC.replace("1201\t26\t-36", "0\t0\t0")))
    assert np.isnan(markers["toe"][1]).all()


@pytest.mark.parametrize(("read", "text"), [(bm.read_trc, TRC), (bm.read_mot, MOT)], ids=["", ""])
def test_a_file_cut_short_warns(save, read, text):
    with pytest.warns(EomgenWarning, match="Check that it is whole"):
        read(save("\n".join(text.splitlines()[:-1])))


def test_the_caller_says_which_columns_are_rotations(save):
    motion = bm.read_mot(save(MOT), rotations=["pelvis_tx", "not_in_the_file"])
    assert_allclose(motion.stack()[0], [90, np.radians(0.9)])
    assert motion.units == {"knee": "", "pelvis_tx": "rad"}


def test_a_file_that_does_not_say_takes_the_callers_word(save):
    path = save(MOT.replace("inDegrees=yes", ""))
    assert bm.read_mot(path, degrees=True)["knee"][0] == np.pi / 2
    assert bm.read_mot(path, degrees=False)["knee"][0] == 90
    assert bm.read_mot(path, rotations=())["knee"][0] == 90
    old = save(MOT.replace("inDegrees=yes", "Angles are in degrees."))
    assert bm.read_mot(old)["knee"][0] == np.pi / 2
    with pytest.raises(FileError, match="but degrees=False"):
        bm.read_mot(save(MOT), degrees=False)


def test_default_rotations_follow_opensims_names():
    angles = "pelvis_tilt knee_angle_r_beta pro_sup_r mtp_angle_l wrist_rot_x pelvis_Ox hip_rx"
    others = "pelvis_ty pelvis_tz_u knee_tx_r 1_ground_force_px ground_torque_z hip_moment FP1_Fx"
    assert all(map(looks_like_rotation, [*angles.split(), "/jointset/tx/knee/speed"]))
    assert not any(map(looks_like_rotation, [*others.split(), "/jointset/j/pelvis_tx/value"]))


@given(st.sampled_from([30, 59.94, 60, 120, 144, 240, 600]), st.integers(0, 5000))
def test_rounded_times_are_read_as_uniform(tmp_path_factory, rate, first):
    time = (first + np.arange(1000)) / rate
    path = tmp_path_factory.mktemp("times") / "times.csv"
    path.write_text("time,x\n" + "".join(f"{t:.3f},1\n" for t in time))
    assert_allclose(bm.read_table(path).t, time, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "time",
    [[0, 0.01, 0.03, 0.04], [0, 0.2, 0.5, 0.7, 1], np.delete(np.arange(99) / 100, 50).tolist()],
)
def test_a_dropped_frame_is_not_taken_for_rounding(save, time):
    table = bm.read_table(save("t,x\n" + "".join(f"{t},1\n" for t in time)))
    assert_array_equal(table.t, time)


def test_tables_with_titles_gaps_and_a_row_of_units(save):
    text = "Trial 3\nRate,100\n\nTime,x,y\ns,mm,N\n0,,\n# stumble\n0.01,NA,2\n0.02,3,#N/A\n"
    table = bm.read_table(save(text))
    assert_allclose(table.stack(), [[np.nan, np.nan], [np.nan, 2], [0.003, np.nan]])


@pytest.mark.parametrize(
    "header", ["# time x[mm] n m", "time,x,n,m\n[s],[mm],-,-", "time,x[mm],n,m\n-,-,-,-"]
)
def test_other_headers(save, header):
    table = bm.read_table(save(header + "\n0,5,1,2\n1,6,3,4\n"))
    assert list(table) == ["x", "n", "m"]
    assert_allclose(table["x"], [0.005, 0.006])


def test_brackets_that_hold_no_unit_stay_in_the_name(save):
    table = bm.read_table(save("time,force (min),gyro (deg/s)\n0,2,180\n"))
    assert table.units == {"force (min)": "", "gyro": "rad/s"}
    assert_allclose(table.stack(), [[2, np.pi]])


def test_a_table_with_markers_above_their_axes(save):
    text = "Trajectories\n100\n,,hip,,,knee,,\nFrame,Sub Frame,X,Y,Z,X,Y,Z\n,,mm,mm,mm,mm,mm,mm\n"
    table = bm.read_table(save(text + "1,0,1,2,3,4,5,6\n2,0,1,2,3,7,8,9\n"), rate=100)
    assert_allclose(table.as_vectors()["knee"], [[0.004, 0.005, 0.006], [0.007, 0.008, 0.009]])
    assert_allclose(table.t, [0, 0.01])


def test_names_and_units_for_a_bare_table(save):
    path = save("1 2\n3 4\n")
    table = bm.read_table(path, names=["x", "a"], units={"x": "cm"}, rate=2)
    assert_allclose(table.stack(), [[0.01, 2], [0.03, 4]])
    assert_array_equal(bm.read_table(path, names=["x", "a"], time_column="a").t, [2, 4])
    with pytest.raises(ArgumentError, match="'parsec' is unknown"):
        bm.read_table(path, names=["t", "x"], units="parsec")
    with pytest.raises(FileError, match="'x' is in cm, not mm"):
        bm.read_table(save(TABLE), units={"x": "mm"})


def test_columns_of_text_are_named_and_left_out(save):
    with pytest.warns(EomgenWarning, match="'column 1', 'subject'"):
        table = bm.read_table(save(",time,subject,x\n0,0,Ann,5\n1,1,Ann,6\n"))
    assert_array_equal(table.stack(), [[5], [6]])


@pytest.fixture
def awkward():
    rng = np.random.default_rng(0)
    channels = {name: rng.normal(size=(5, 3)) for name in ("R ASIS", "=1+1", "θ, left")}
    channels["R ASIS"][2] = np.nan
    return bm.TimeSeries(1 + np.arange(5) / 60, channels, "m")


def test_written_files_read_back_exactly(tmp_path, awkward):
    bm.write_trc(awkward, tmp_path / "a.trc")
    bm.write_mot(awkward, tmp_path / "a.sto")
    bm.write_csv(awkward, tmp_path / "a.csv")
    for back in (
        bm.read_trc(tmp_path / "a.trc"),
        bm.read_mot(tmp_path / "a.sto").as_vectors(),
        bm.read_table(tmp_path / "a.csv").as_vectors(),
    ):
        assert list(back) == list(awkward)
        assert_array_equal(back.stack(), awkward.stack())
        assert_allclose(back.t, awkward.t, rtol=1e-14)
    assert ",'=1+1_x [m]," in (tmp_path / "a.csv").read_text(encoding="utf-8")


def test_only_angles_are_written_in_degrees(tmp_path):
    channels = {"knee": [np.pi], "slide": [1], "hip": [np.pi / 2], "pelvis_tx": [np.nan]}
    path = tmp_path / "a.mot"
    bm.write_mot(bm.TimeSeries([0], channels, {"knee": "rad", "slide": "m"}), path, degrees=True)
    assert path.read_text().splitlines()[1:] == [
        *("DataType=double", "version=3", "nRows=1", "nColumns=5", "inDegrees=yes", "endheader"),
        "time\tknee\tslide\thip\tpelvis_tx",
        "0\t180\t1\t90\tNaN",
    ]


def test_a_refused_write_keeps_the_old_file(save):
    path = save("old")
    with pytest.raises(ArgumentError, match="cannot hold"):
        bm.write_mot(bm.TimeSeries([0], {"a\tb": [1]}), path)
    with pytest.raises(ArgumentError, match="only"):
        bm.write_trc(bm.TimeSeries([0], {"a": [1]}), path)
    assert path.read_text() == "old"


def test_real_files(shared):
    folder = shared / "biomech"
    markers = bm.read_trc(folder / "opensim/gait2354/subject01_walk1.trc")
    assert markers.stack().shape == (151, 41, 3)
    assert_allclose(markers.t, np.arange(151) / 60)
    assert_allclose(markers["R.ASIS"][0], [0.61724762, 1.05527502, 0.17078198])

    forces = bm.read_mot(folder / "opensim/gait2354/subject01_walk1_grf.mot")  # inDegrees=yes
    assert not any(forces.units.values())
    assert forces["ground_torque_y"][0] == 13.53783445

    arm = folder / "opensim/arm26/arm26_InverseKinematics.mot"
    with pytest.raises(FileError, match="degrees"):
        bm.read_mot(arm)
    first = bm.read_mot(arm, degrees=True).stack(["r_elbow_flex", "r_acromion_tz"])[0]
    assert_allclose(first, [np.radians(0.89932091), 0.16950548])

    winter = bm.read_table(folder / "winter/WinterTableA1.txt", units="cm").as_vectors()
    assert_allclose(winter["RIGHT HIP"][0], [0.4494, 0.7858])
    assert (winter.t[0], winter["FRAME"][-1], round(winter.rate, 1)) == (0, 106, 69.9)


def test_a_ratio_comes_back_from_csv_and_an_index_stays_in_its_name(tmp_path):
    channels, units = {"soleus": [0.5], "q [1]": [1], "q [2]": [2], "u[1]": [3]}, {"soleus": "1"}
    bm.write_csv(bm.TimeSeries([0], channels, units), tmp_path / "a.csv")
    table = bm.read_table(tmp_path / "a.csv")
    assert table.units == dict.fromkeys(channels, "") | units
    assert table["soleus"] == [0.5]
