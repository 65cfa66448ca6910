"""From a laboratory's files to joint loads: readers, signals, scaling and the inverse problems."""

from eomgen.biomech.data.cycles import gait_cycles, pool_cycles
from eomgen.biomech.data.events import (
    GaitEvents,
    events_from_forces,
    events_from_labels,
    events_from_markers,
)
from eomgen.biomech.data.feet import foot_contacts, ground_reactions
from eomgen.biomech.data.plates import ForcePlate
from eomgen.biomech.data.recording import read_c3d
from eomgen.biomech.data.segments import Segment, de_leva, dempster
from eomgen.biomech.data.signals import (
    differentiate,
    fill_gaps,
    lowpass,
    resample,
    residual_analysis,
)
from eomgen.biomech.data.trial import prepare_trial
from eomgen.biomech.kinematics.coordinate_files import read_coordinates
from eomgen.biomech.kinematics.imu_fit import imu_inverse_kinematics
from eomgen.biomech.kinematics.imu_placement import IMUPlacement, imu_orientations, place_imus
from eomgen.biomech.kinematics.inverse_kinematics import inverse_kinematics, marker_positions
from eomgen.biomech.kinematics.joint_centers import fit_joint_axis, fit_joint_center
from eomgen.biomech.kinematics.scaling import scale_model
from eomgen.biomech.kinematics.walking import events_from_motion
from eomgen.biomech.kinetics.inverse_dynamics import inverse_dynamics
from eomgen.biomech.kinetics.limb import limb_dynamics
from eomgen.biomech.kinetics.measured_loads import apply_loads
from eomgen.biomech.kinetics.residuals import reduce_residuals
from eomgen.biomech.muscles.static_optimization import static_optimization
from eomgen.biomech.muscles.tracking import computed_muscle_control, computed_torque
from eomgen.formats.lab.mot import read_mot, write_mot
from eomgen.formats.lab.table import read_table, write_csv
from eomgen.formats.lab.trc import read_trc, write_trc
from eomgen.formats.opensim.external_loads import (
    ExternalLoad,
    read_external_loads,
    write_external_loads,
)
from eomgen.formats.opensim.marker_set import read_marker_set
from eomgen.formats.opensim.orientations import read_orientations, write_orientations
from eomgen.formats.opensim.scale_setup import read_scale_setup
from eomgen.formats.opensim.setup import IKSetup, read_ik_setup
from eomgen.formats.series import TimeSeries

__all__ = [
    "ExternalLoad",
    "ForcePlate",
    "GaitEvents",
    "IKSetup",
    "IMUPlacement",
    "Segment",
    "TimeSeries",
    "apply_loads",
    "computed_muscle_control",
    "computed_torque",
    "de_leva",
    "dempster",
    "differentiate",
    "events_from_forces",
    "events_from_labels",
    "events_from_markers",
    "events_from_motion",
    "fill_gaps",
    "fit_joint_axis",
    "fit_joint_center",
    "foot_contacts",
    "gait_cycles",
    "ground_reactions",
    "imu_inverse_kinematics",
    "imu_orientations",
    "inverse_dynamics",
    "inverse_kinematics",
    "limb_dynamics",
    "lowpass",
    "marker_positions",
    "place_imus",
    "pool_cycles",
    "prepare_trial",
    "read_c3d",
    "read_coordinates",
    "read_external_loads",
    "read_ik_setup",
    "read_marker_set",
    "read_mot",
    "read_orientations",
    "read_scale_setup",
    "read_table",
    "read_trc",
    "reduce_residuals",
    "resample",
    "residual_analysis",
    "scale_model",
    "static_optimization",
    "write_csv",
    "write_external_loads",
    "write_mot",
    "write_orientations",
    "write_trc",
]
