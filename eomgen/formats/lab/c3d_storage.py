"""How a C3D file stores things: its header, parameters and frames, by the guide at c3d.org.

Nothing here trusts a count or an offset before checking it against the size of the file.
"""

import math
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eomgen.errors import FileError, listed, warn
from eomgen.files import PathLike, file_name
from eomgen.formats.xml import read_bytes
from eomgen.numerics.arrays import Array

_BLOCK = 512  # Bytes.
_MOST = 0xFFFF  # What 16 bits can count.
_INTEL, _DEC, _MIPS = 84, 85, 86
_CHARACTER, _BYTE, _INTEGER, _FLOAT = -1, 1, 2, 4  # A parameter's type, and so its size.
_MOST_EVENTS = 18  # In the header.


class Frames(NamedTuple):
    time: Array
    points: Array  # (frame, point, 3) in the file's unit, with NaN where marked as unseen.
    analog_time: Array
    analogs: Array  # (sample, channel) in the channels' own units.


class C3DFile:
    """The parameters of a file, by names such as "POINT:RATE", and its data."""

    def __init__(self, path: PathLike) -> None:
        self.name = repr(file_name(path))
        self._content = content = read_bytes(path).lstrip(b"\0")
        if len(content) < 2 or content[0] < 2 or content[1] != 0x50:
            raise self.error("it does not start as one does")
        start = (content[0] - 1) * _BLOCK
        if len(content) < start + 4:
            raise self.error("it ends before its parameters")
        self._processor = content[start + 3]
        if self._processor not in (_INTEL, _DEC, _MIPS):
            raise self.error(f"its processor type is {self._processor}, and not 84, 85 or 86")
        self._words = [int(x) & _MOST for x in self._decode(_INTEGER, 0, _BLOCK // 2)]
        self._data_start = (self._words[8] - 1) * _BLOCK
        if self._data_start <= start:
            raise self.error("its data would start before its parameters")
        if self._data_start > len(content):
            raise self.error("it ends before its first frame")
        self._parameters = self._read_parameters(start + 4)

    def error(self, cause: str) -> FileError:
        return FileError(f"Cannot read {self.name} as C3D: {cause}. Copy or export it again.")

    def array(self, name: str) -> NDArray[Any]:
        """Return a parameter's numbers in its own shape, or none."""
        value = self._parameters.get(name)
        return value if isinstance(value, np.ndarray) else np.zeros(0)

    def numbers(self, name: str) -> Array:
        """Return a parameter's numbers in the order in which they are stored."""
        return np.concatenate([[], *(self.array(part).ravel("F") for part in self._parts(name))])

    def number(self, name: str) -> float:
        """Return a parameter's first number, or 0."""
        return float(np.nan_to_num(self.numbers(name)[:1], posinf=0, neginf=0).sum())

    def count(self, name: str) -> int:
        """Return a parameter that counts things, and so is unsigned, or 0."""
        value = int(self.number(name))
        return value & _MOST if value < 0 else value

    def texts(self, name: str) -> list[str]:
        parts = (self._parameters[part] for part in self._parts(name))
        return [text for part in parts if isinstance(part, list) for text in part]

    def text(self, name: str) -> str:
        return next(iter(self.texts(name)), "")

    def header_events(self) -> list[tuple[str, float]]:
        used, width = self._words[150], 4 if self._words[149] == 12345 else 2
        if used > _MOST_EVENTS:
            warn(f"The events in the header of {self.name} are damaged, and are left out.")
            return []
        labels = self._strings(396, width, used)
        return list(zip(labels, map(as_written, self._decode(_FLOAT, 304, used)), strict=True))

    def frames(self) -> Frames:
        scale = self._header_float(12) or self.number("POINT:SCALE")
        kind = _FLOAT if scale < 0 else _INTEGER
        points, channels, per_frame = self._layout(kind)
        width = 4 * points + channels * per_frame
        frames = self._frame_count(width * kind)
        data = self._decode(kind, self._data_start, frames * width).reshape(frames, width)

        stored = data[:, : 4 * points].reshape(frames, points, 4)
        if kind == _INTEGER and points:
            if not (scale := self._stated("POINT:SCALE", scale)):
                raise self.error("its points have no scale")
            stored = stored * scale
        # The fourth word is a residual, which is negative for a point that was not seen.
        seen = ~(stored[..., 3] < 0) & np.isfinite(stored[..., :3]).all(axis=2)
        positions = np.where(seen[..., None], stored[..., :3], np.nan)
        samples = data[:, 4 * points :].reshape(frames * per_frame, channels)

        rate = self._rate(per_frame if channels else 0)
        first = self._first_frame()
        time = (first + np.arange(frames)) / rate
        analog_time = time[0] + np.arange(frames * per_frame) / (rate * per_frame)
        return Frames(time, positions, analog_time, self._scaled(samples))

    def _decode(self, kind: int, start: int, length: int) -> NDArray[Any]:
        order = ">" if self._processor == _MIPS else "<"
        if kind != _FLOAT:
            dtype = "u1" if kind == _BYTE else f"{order}i2"
            return np.frombuffer(self._content, dtype, length, start).astype(np.int32)
        if self._processor != _DEC:
            return np.frombuffer(self._content, f"{order}f4", length, start).astype(float)
        # DEC's floats are IEEE's with the two halves swapped, and an exponent larger by 2.
        bits = np.frombuffer(self._content, "<u4", length, start)
        return np.asarray((bits << 16 | bits >> 16).view(np.float32).astype(float) / 4)

    def _strings(self, start: int, width: int, length: int) -> list[str]:
        cells = (self._content[start + i * width : start + (i + 1) * width] for i in range(length))
        return [cell.partition(b"\0")[0].decode(errors="replace").strip() for cell in cells]

    def _header_float(self, at: int) -> float:
        value = float(self._decode(_FLOAT, at, 1)[0])
        return value if math.isfinite(value) else 0.0

    def _parts(self, name: str) -> Iterator[str]:
        """Yield NAME, NAME2 and so on, as far as they go: one holds at most 255 entries."""
        for i in count(1):
            if (part := f"{name}{i}" if i > 1 else name) not in self._parameters:
                return
            yield part

    def _read_parameters(self, at: int) -> dict[str, NDArray[Any] | list[str]]:
        groups: dict[int, str] = {}
        values = []
        while at + 2 <= self._data_start:
            # A negative length marks the record as locked, and a negative number as a group.
            length, group = (int(x) for x in np.frombuffer(self._content, "i1", 2, at))
            link = at + 2 + abs(length)
            if not length or link + 2 > self._data_start:
                break
            name = self._strings(at + 2, abs(length), 1)[0].upper()
            step = int(self._decode(_INTEGER, link, 1)[0]) & _MOST
            at = link + step if step else self._data_start
            if group < 0:
                groups.setdefault(-group, name)
            else:
                values.append((group, name, self._value(link + 2, min(at, self._data_start))))
        # A group may come after its parameters.
        named = {f"{groups.get(group, '')}:{name}": value for group, name, value in values}
        if damaged := [name for name, value in named.items() if value is None]:
            warn(f"In {self.name}, the parameter {listed(damaged)} is damaged, and is not read.")
        return {name: value for name, value in named.items() if value is not None}

    def _value(self, at: int, end: int) -> NDArray[Any] | list[str] | None:
        if at + 2 > end:
            return None
        kind, rank = int.from_bytes(self._content[at : at + 1], signed=True), self._content[at + 1]
        shape, start = tuple(self._content[at + 2 : at + 2 + rank]), at + 2 + rank
        size = math.prod(shape)
        known = kind in (_CHARACTER, _BYTE, _INTEGER, _FLOAT) and rank <= 7
        if not known or start + size * abs(kind) > end:
            return None
        if kind == _CHARACTER:
            width = shape[0] if shape else 1
            return self._strings(start, width, size // width if width else 0)
        return self._decode(kind, start, size).reshape(shape if size else 0, order="F")

    def _stated(self, name: str, header: float) -> float:
        """Return a positive parameter that the header repeats, or 0 if neither gives it."""
        value, header = max(self.number(name), 0), max(header, 0)
        if value and header and not math.isclose(value, header, rel_tol=1e-3):
            warn(f"In {self.name}, {name} is {value:g}, and is used. The header says {header:g}.")
        return value or header

    def _layout(self, kind: int) -> tuple[int, int, int]:
        """Return the numbers of points, of analog channels, and of their samples in a frame."""
        points, samples, per_frame = self._words[1], self._words[2], max(self._words[9], 1)
        channels = self.count("ANALOG:USED") or samples // per_frame
        used = self.count("POINT:USED") if "POINT:USED" in self._parameters else points
        if used != points or (samples % channels if channels else samples):
            # The header and the parameters disagree: believe the one that fills the file.
            frames, size = self._stated_frames(), len(self._content) - self._data_start
            fitting = {
                (p, c)
                for p, c in ((points, samples // per_frame), (used, channels))
                if 0 <= size - frames * (4 * p + c * per_frame) * kind <= _BLOCK
            }
            if len(fitting) != 1:
                raise self.error("its header and parameters count different points or channels")
            points, channels = fitting.pop()
            samples = channels * per_frame
        if not points and not samples:
            raise FileError(f"{self.name} holds no points or analog channels. Export it with some.")
        return (points, channels, samples // channels) if samples else (points, 0, 1)

    def _stated_frames(self) -> int:
        return self.count("POINT:FRAMES") or self._words[4] - self._words[3] + 1

    def _frame_count(self, frame_size: int) -> int:
        end = len(self._content)
        if self.count("ROTATION:USED"):  # Segments' rotations follow the frames.
            end = min(end, max((self.count("ROTATION:DATA_START") - 1) * _BLOCK, 0) or end)
        frames, held = self._stated_frames(), max(end - self._data_start, 0) // frame_size
        in_header = self._words[4] - self._words[3] + 1
        if frames <= _MOST and (_MOST in (frames, self._words[4]) or held > frames + _MOST):
            # Programs have their own ways to count past 16 bits, and some leave it to the reader.
            first, last = (self._long(f"TRIAL:ACTUAL_{x}_FIELD") for x in ("START", "END"))
            padding = min(end - len(self._content[:end].rstrip(b"\0")), _BLOCK)
            filled = min(math.ceil((end - padding - self._data_start) / frame_size), held)
            longer = self.count("POINT:LONG_FRAMES") or (last - first + 1 if last else filled)
            frames = max(frames, in_header, longer)
        elif frames < in_header <= held:
            warn(
                f"{self.name} has {frames} frames by its parameters, but {in_header} by its header."
            )
        if frames < 1:
            raise self.error("it has no frames")
        if held < frames:
            raise FileError(
                f"{self.name} ends after {held} of its {frames} frames. Copy or export it again."
            )
        return frames

    def _long(self, name: str) -> int:
        """Return a number that is stored as two words, the lower first."""
        words = np.nan_to_num(self.numbers(name)[:2])
        return sum((int(word) & _MOST) << 16 * i for i, word in enumerate(words))

    def _first_frame(self) -> int:
        """Return the index of the first frame, from 0."""
        first, long = self._words[3], self._long("TRIAL:ACTUAL_START_FIELD")
        return max(long if long > _MOST and first in (_MOST, long & _MOST) else first, 1) - 1

    def _rate(self, per_frame: int) -> float:
        rate = as_written(self._stated("POINT:RATE", self._header_float(20)))
        analog = as_written(max(self.number("ANALOG:RATE"), 0)) if per_frame else 0
        if not rate and not analog:
            raise self.error("it has no frame rate")
        if rate and analog and not math.isclose(analog, rate * per_frame, rel_tol=1e-3):
            warn(
                f"In {self.name}, ANALOG:RATE is {analog:g}, but the frames hold "
                f"{rate * per_frame:g} samples a second. The analog times follow the frames."
            )
        return rate or analog / per_frame

    def _scaled(self, samples: NDArray[Any]) -> Array:
        channels = samples.shape[1]
        offsets, scales = (self.numbers(f"ANALOG:{x}")[:channels] for x in ("OFFSET", "SCALE"))
        if len(scales) < channels:
            warn(f"{self.name} has no scale for analog channels {len(scales) + 1} and up. It is 1.")
        # Files from before ANALOG:FORMAT tell unsigned samples by a zero near 2**15.
        stated = self.text("ANALOG:FORMAT").upper()
        if stated == "UNSIGNED" or (not stated and (np.abs(offsets) >= 0x7000).any()):
            offsets = np.where(offsets < 0, offsets + 0x10000, offsets)
            samples = samples & _MOST if samples.dtype.kind == "i" else samples
        offsets = np.pad(offsets, (0, channels - len(offsets)))
        scales = np.pad(scales, (0, channels - len(scales)), constant_values=1)
        values = (samples - offsets) * scales * (self.number("ANALOG:GEN_SCALE") or 1)
        return np.where(np.isfinite(values), values, np.nan)


def as_written(stored: float) -> float:
    """Return 59.94 for the 32-bit number that is nearest to it."""
    return float(str(np.float32(stored)))
