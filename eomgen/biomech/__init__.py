"""From a laboratory's files to joint loads: readers, signals, scaling and the inverse problems."""

from eomgen.biomech.applied import apply_loads
from eomgen.biomech.feet import foot_contacts, ground_reactions
from eomgen.biomech.functional import fit_joint_axis, fit_joint_center
from eomgen.biomech.kinematics import inverse_kinematics, marker_positions, read_coordinates
from eomgen.biomech.kinetics import inverse_dynamics
from eomgen.biomech.limb import limb_dynamics
from eomgen.biomech.muscle_forces import static_optimization
from eomgen.biomech.plates import ForcePlate
from eomgen.biomech.recording import read_c3d
from eomgen.biomech.residuals import reduce_residuals
from eomgen.biomech.scaling import scale_model
from eomgen.biomech.segments import Segment, de_leva, dempster
from eomgen.biomech.signals import differentiate, fill_gaps, lowpass, resample, residual_analysis
from eomgen.biomech.tracking import computed_muscle_control, computed_torque
from eomgen.biomech.trial import prepare_trial
from eomgen.formats.loads import ExternalLoad, read_external_loads, write_external_loads
from eomgen.formats.mot import read_mot, write_mot
from eomgen.formats.series import TimeSeries
from eomgen.formats.setup import IKSetup, read_ik_setup
from eomgen.formats.table import read_table, write_csv
from eomgen.formats.trc import read_trc, write_trc

__all__ = [
    "ExternalLoad",
    "ForcePlate",
    "IKSetup",
    "Segment",
    "TimeSeries",
    "apply_loads",
    "computed_muscle_control",
    "computed_torque",
    "de_leva",
    "dempster",
    "differentiate",
    "fill_gaps",
    "fit_joint_axis",
    "fit_joint_center",
    "foot_contacts",
    "ground_reactions",
    "inverse_dynamics",
    "inverse_kinematics",
    "limb_dynamics",
    "lowpass",
    "marker_positions",
    "prepare_trial",
    "read_c3d",
    "read_coordinates",
    "read_external_loads",
    "read_ik_setup",
    "read_mot",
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
    "write_trc",
]
