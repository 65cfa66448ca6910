"""The same URDF robots in eomgen, Pinocchio and MuJoCo, with no damping, friction or limits."""

import os
import warnings
import xml.etree.ElementTree as ET
from pathlib import Path

import mujoco
import numpy as np
import pinocchio

import eomgen as eg

FOLDER = Path(os.environ.get("EOMGEN_TEST_DATA", Path(__file__).parents[2] / "shared"), "robots")
NAMES = ("ur5", "xarm7", "solo12", "g1")


def our_model(name, floating=False):
    with warnings.catch_warnings(action="ignore"):  # That friction is left out.
        return eg.load_urdf(FOLDER / f"{name}.urdf", floating, damping=False, mimic=False)


def mujoco_spec(name):
    robot = ET.parse(FOLDER / f"{name}.urdf").getroot()
    for parent in robot.iter():
        for child in list(parent):
            if child.tag in ("visual", "collision", "dynamics", "mujoco", "mimic"):
                parent.remove(child)
    spec = mujoco.MjSpec.from_string(ET.tostring(robot, encoding="unicode"))
    spec.compiler.fusestatic = True
    return spec


class Robot:
    """`to_pinocchio` and `to_mujoco` index our vectors in those engines' orders."""

    def __init__(self, name):
        self.dyn = eg.compile(our_model(name), backend="c", threads=1)
        self.n = len(self.dyn.speed_names)
        self.pinocchio = pinocchio.buildModelFromUrdf(str(FOLDER / f"{name}.urdf"))
        self.pinocchio_data = self.pinocchio.createData()
        self.mujoco = mujoco_spec(name).compile()
        self.mujoco.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        self.mujoco_data = mujoco.MjData(self.mujoco)
        index = self.dyn.coordinate_names.index
        self.to_pinocchio = [index(joint) for joint in self.pinocchio.names[1:]]
        self.to_mujoco = [index(self.mujoco.joint(i).name) for i in range(self.n)]

    def vectors(self, *batch):
        """Return random q, u and tau."""
        return np.random.default_rng(0).uniform(-1, 1, (3, *batch, self.n))


def agree(ours, theirs, tolerance=1e-8):
    """Make sure that the rivals do the same job."""
    assert np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max()
