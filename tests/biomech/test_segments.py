import csv
from dataclasses import astuple

import pytest

from eomgen.biomech import de_leva, dempster
from eomgen.errors import EomgenError


def test_a_thigh_by_hand():
    thigh = de_leva("Thigh", 70, sex="male", length=0.4)
    assert (thigh.mass, thigh.com) == pytest.approx((9.912, 0.1638))
    assert thigh.inertia_longitudinal == pytest.approx(9.912 * (0.149 * 0.4) ** 2)
    assert de_leva("thigh", 70, sex="female", height=1.735).length == pytest.approx(0.3685)


@pytest.mark.parametrize("sex", ["female", "male"])
def test_the_parts_make_a_whole(sex):
    def segment(name, **options):
        return de_leva(name, 1, sex=sex, height=1.74, **options)

    limbs = ["upper_arm", "forearm", "hand", "thigh", "shank", "foot"]
    total = sum(segment(name).mass for name in ["head", "trunk", *limbs, *limbs])
    assert total == pytest.approx(1, abs=2e-4)
    thirds = sum(segment(f"{part}_trunk").length for part in ("upper", "middle", "lower"))
    assert thirds == pytest.approx(segment("trunk").length)
    # Other landmarks describe the same flesh, which ties the table's lengths to its fractions.
    for name, ends in [("shank", "KJC-LMAL"), ("head", "VERT-CERV"), ("hand", "WJC-DAC3")]:
        other = astuple(segment(name, ends=ends))[3:-1]
        assert other == pytest.approx(astuple(segment(name))[3:-1], rel=0.02)


@pytest.mark.parametrize("sex", ["female", "male"])
@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("head", "VERT-CERV"),
        ("trunk", "CERV-MIDH MIDS-MIDH"),
        ("upper_trunk", "CERV-XYPH"),
        ("forearm", "EJC-STYL"),
        ("hand", "WJC-DAC3 STYL-DAC3 STYL-MET3"),
        ("shank", "KJC-LMAL KJC-SPHY"),
    ],
)
def test_other_landmarks_leave_the_mass_centre_in_place(sex, name, choices):
    def reaches(ends):
        segment = de_leva(name, 1, sex=sex, height=1.74, ends=ends)
        distances = segment.com, segment.length - segment.com
        return zip(segment.ends.split("-"), distances, strict=True)

    known = dict(reaches(None))
    for ends in choices.split():
        for landmark, distance in reaches(ends):
            assert known.setdefault(landmark, distance) == pytest.approx(distance, abs=1.5e-4)


def test_dempsters_trunk_segments_meet_end_to_end():
    abdomen, pelvis = (dempster(x, 1, length=1).ends.split("-") for x in ("abdomen", "pelvis"))
    assert abdomen == ["T12L1", pelvis[0]]


def test_against_a_transcription(shared):
    folder = shared / "biomech/anthropometry"
    for row in csv.DictReader((folder / "de_leva_1996.csv").read_text().splitlines()):
        ends = f"{row['origin']}-{row['end']}"
        ours = de_leva(row["segment"].rstrip(" 234"), 1, sex=row["sex"], length=1, ends=ends)
        mass, com, *radii = map(float, list(row.values())[4:])
        assert astuple(ours)[1:-1] == pytest.approx((mass, 1, com, *(mass * r**2 for r in radii)))
    for row in csv.DictReader((folder / "dempster_winter.csv").read_text().splitlines()):
        name = {"Leg": "shank", "Foot leg": "foot_shank"}.get(row["segment"], row["segment"])
        ours = dempster(name, 1, length=1)
        assert (ours.mass, ours.com) == (float(row["mass"]), float(row["com_proximal"]))
        inertia = ours.mass * float(row["rg_com"]) ** 2 if row["rg_com"] else None
        assert ours.inertia_transverse == inertia


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: de_leva("tigh", 70, sex="male", length=0.4), "Did you mean 'thigh'"),
        (lambda: de_leva("thigh", 70, sex="m", length=0.4), "'male'"),
        (lambda: de_leva("thigh", 70, sex="male"), "height"),
        (lambda: de_leva("thigh", 70, sex="male", height=180), "in metres"),
        (lambda: de_leva("shank", 70, sex="male", length=0.4, ends="KJC-MAL"), "'KJC-LMAL'"),
        (lambda: dempster("foot", -70, length=0.2), "kilograms"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(EomgenError, match=cause):
        call()
