"""`save_osim`: a model's changes, written into the file that it came from."""

from dataclasses import replace

from eomgen.biomech.kinematics.osim_resizing import with_path_ratios
from eomgen.biomech.kinematics.tree import check_model
from eomgen.errors import ArgumentError, listed, warn
from eomgen.files import PathLike, file_name, replacing
from eomgen.formats.opensim.changes import contents_of, with_changes
from eomgen.formats.opensim.comparing import Comparison, Contents
from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.opensim.stretching import is_muscle
from eomgen.model.model import Model


def save_osim(model: Model, path: PathLike) -> None:
    """Write a model that came from an .osim file, and was scaled or adjusted, for OpenSim to open.

    The file is the original, in its own version, with the changed numbers. So all that eomgen does
    not read is kept, and after `scale_model` it is scaled too, as OpenSim would scale it.

    Parameters
    ----------
    model : Model
        From `load_osim`, or made from such a model. Parameters are written as their `values`.
    path : str or path

    Raises
    ------
    ArgumentError
        If the model did not come from an .osim file, or one of the file's parts has been changed in
        a way that cannot be written. Nothing is then written.

    Warns
    -----
    EomgenWarning
        Of added parts, other than markers, locks and ranges. They are left out.
    """
    check_model(model)
    file_name(path)
    write_osim(model, path)


def write_osim(model: Model, path: PathLike, has_forces: bool = True) -> None:
    """Save a model. Unless it `has_forces`, they were not read, and so have not been removed."""
    source = _source_of(model)
    for stretch in source.stretches:
        source = with_path_ratios(source, *stretch, is_muscle)
    source = with_changes(model, replace(source, stretches=()), removals=has_forces)
    _check_saved(Contents(model), source, has_forces)
    with replacing(path) as scratch:
        scratch.write_bytes(source.content)


def _source_of(model: Model) -> OsimSource:
    if not isinstance(model.source, OsimSource):
        raise ArgumentError(
            f"Model {model.name!r} did not come from an .osim file, so it cannot be saved as one. "
            "Start from a model that load_osim has read, and give each parameter one value."
        )
    return model.source


def _check_saved(ours: Contents, source: OsimSource, has_forces: bool) -> None:
    """Read the new file back, and report all in which it differs from the model."""
    theirs = contents_of(source)
    # An old file's offsets and inertias are read to six digits, as OpenSim reads them.
    comparison = Comparison(ours, theirs, 1e-5 if OsimDocument(source).is_version_3 else 1e-9)
    changed = [
        _title(entry.owner)
        for key, entry in theirs.entries.items()
        if (key in ours.entries or has_forces) and not comparison.is_same(key)
    ]
    if changed:
        raise ArgumentError(
            f"The changes to {', '.join(changed[:12])}{' and more' * (len(changed) > 12)} cannot "
            "be written to an .osim file. Undo them, and make them in OpenSim or after loading."
        )
    added = {_title(x.owner): 0 for key, x in ours.entries.items() if key not in theirs.entries}
    start, saved = ours.start(), theirs.start()
    locked = {name for what, name in ours.entries if what == "lock"}
    if unsaved := [x for x in start if start[x] != saved.get(x, 0) and x not in locked]:
        added[f"the starting values of {listed(unsaved)}"] = 0
    if ours.model.independent:
        added["the choice of `independent` coordinates"] = 0
    if added:
        warn(f"These cannot be written to an .osim file, and are left out: {', '.join(added)}.")


def _title(part: object) -> str:
    return getattr(part, "title", None) or f"{type(part).__name__} {getattr(part, 'name', '')!r}"
