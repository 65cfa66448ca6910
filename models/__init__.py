"""Ready-made models. Each is a short file, to read and copy, that defines `model`."""

import importlib
import pkgutil

from eomgen.errors import UnknownNameError, did_you_mean
from eomgen.model.model import Model

__all__ = ["load", "names"]


def names() -> list[str]:
    """Return the names of the bundled models."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def load(name: str) -> Model:
    """Return a copy of a bundled model, which is yours to change."""
    if name not in names():
        raise UnknownNameError(f"No bundled model is named {name!r}.{did_you_mean(name, names())}")
    model: Model = importlib.import_module(f"{__name__}.{name}").model
    return model.copy()
