"""`plot`, which chooses the figure that suits a result."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from eomgen.analysis.identify.fit import Fit
from eomgen.analysis.identify.posterior import Posterior
from eomgen.analysis.uncertainty.bands import Bands, tails
from eomgen.biomech.data.cycles import GaitCycles
from eomgen.display.advice import how_to_plot
from eomgen.display.plotting.curves import MAX_PANELS, plot_curves
from eomgen.display.plotting.gait import plot_cycles
from eomgen.display.plotting.groups import plot_groups
from eomgen.display.plotting.uncertainty import plot_bands, plot_fit
from eomgen.errors import ArgumentError, warn
from eomgen.files import PathLike
from eomgen.formats.series import TimeSeries
from eomgen.numerics.arguments import check_flags
from eomgen.simulation.trajectory import Trajectory

MAX_MEMBER_LINES = 20
LEVEL = 0.95


def plot(
    data: Trajectory | TimeSeries | GaitCycles | Bands | Fit,
    path: PathLike | None = None,
    *,
    names: Any = None,
    bands: bool | None = None,
    level: float = LEVEL,
    t: Any = None,
) -> Figure:
    """Plot a simulation, a measured series, gait cycles, a fit, error bands or a posterior.

    Parameters
    ----------
    data : Trajectory, TimeSeries, GaitCycles, Fit, Bands or Posterior
    path : str or path, optional
        Where to save the figure, in the format of the suffix, such as .png, .pdf or .svg. Without
        it the figure is pyplot's, for `pyplot.show()` or a notebook.
    names : sequence or mapping, optional
        What to plot, a panel each. For a Trajectory or a TimeSeries, an inner list makes one panel
        and a mapping gives the panels' titles. A Trajectory also takes expressions of measures. By
        default all is plotted but inputs that stay zero. Past 60 channels, left and right share a
        panel. Gait cycles take names without their side, and by default give the usual gait plot.
    bands : bool, optional
        Whether to draw an ensemble of simulations as its median in a band, and not as lines. By
        default it does past 20 members.
    level : float, default 0.95
        The fraction of the members that a band holds.
    t : array_like, optional
        Times in s, for the outputs of `monte_carlo`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> run = eg.simulate(eg.models.load("double_pendulum"), (0, 1))
    >>> figure = eg.plot(run, "run.png", names=[["shoulder", "elbow"], "elbow_dot"])
    >>> [axes.get_ylabel() for axes in figure.axes]
    ['rad', 'elbow_dot (rad/s)']
    """
    check_flags(bands=bands)
    if not isinstance(data, Trajectory | TimeSeries | GaitCycles | Bands | Fit):
        raise ArgumentError(
            "plot() needs a TimeSeries, or the result of simulate(), identify(), monte_carlo(), "
            f"sample_posterior() or gait_cycles(), not {data!r:.200}. {how_to_plot(data)}"
        )
    if bands is not None and isinstance(data, Bands | Fit):
        raise ArgumentError("`bands` is for an ensemble from simulate(). Leave it out.")
    if t is not None and (isinstance(data, Posterior) or not isinstance(data, Bands)):
        raise ArgumentError("`t` is for the outputs of monte_carlo(). Leave it out.")
    if isinstance(data, Bands):
        return plot_bands(data, path, names, level, t)
    ends, members = tails(level), np.sum(data.ok) if isinstance(data, Trajectory) else 1
    if bands and members == 1:
        warn("`bands` is for an ensemble from simulate(), and one run is drawn as lines.")
    bands = bool(members > 1 and (members > MAX_MEMBER_LINES if bands is None else bands))
    if level != LEVEL and not bands:
        cure = "Pass bands=True" if members > 1 else "Leave it out"
        warn(f"This plot has no bands, so `level` is not used. {cure}.")
    if isinstance(data, Fit):
        return plot_fit(data, path, names)
    if isinstance(data, GaitCycles):
        return plot_cycles(data, path, names)
    if isinstance(data, TimeSeries) and names is None and len(data) > MAX_PANELS:
        return plot_groups(data, path)
    return plot_curves(data, path, names, bands, ends)
