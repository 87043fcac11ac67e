"""Samples of any numeric type, brought to floats from -1 to 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from suc_torch.errors import InputError

# Of 8, 16, 24 and 32 bits. A list or a wide type does not say which of them its values have.
FULL_SCALES = (2**7, 2**15, 2**23, 2**31)
# Lossy codecs and mixing take floats past 1, but not this far.
MAX_FLOAT_PEAK = 16
# Gain can take samples past their full scale too.
MAX_OVERLOAD = 4
# Where PCM changes sign it takes a small step. In µ-law and A-law the step is about the full scale.
MAX_STEP_ACROSS_ZERO = 0.625
HOW_TO_DECODE = (
    "decode them first, as with soundfile.read(io.BytesIO(data), format='RAW', subtype='ULAW', "
    "samplerate=8000, channels=1); the subtype can also be 'ALAW', 'PCM_16' or 'PCM_U8'"
)


def as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, bytes | bytearray | memoryview):
        raise InputError(f"bytes do not say how their samples are encoded; {HOW_TO_DECODE}")
    if isinstance(values, Tensor):  # NumPy has no bfloat16.
        values = (values.float() if values.is_floating_point() else values).numpy(force=True)
    try:
        samples = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError("samples must be numbers, as many in each channel") from error
    if samples.dtype.kind not in "fiu":
        raise InputError(f"samples must be numbers, not {samples.dtype}")
    return samples


def to_unit_range(channels: NDArray[Any]) -> NDArray[np.float32]:
    """`channels` has the shape (channels, time)."""
    floats = channels.astype(np.float32, copy=False)
    low, high = float(floats.min()), float(floats.max())
    if not np.isfinite([low, high]).all():
        raise InputError("the recording holds NaN or infinite samples")
    peak, kind = max(-low, high), channels.dtype.kind
    if kind == "f" and peak <= MAX_FLOAT_PEAK:
        return floats
    if channels.dtype == np.int16:
        return floats / np.float32(2**15)
    # Unsigned PCM lies around its full scale.
    middle = next((scale for scale in FULL_SCALES if 0 <= low <= scale <= high < 2 * scale), 0)
    if channels.dtype in (np.uint8, np.uint16):
        middle = 2 ** (8 * channels.dtype.itemsize - 1)
    fitting = (
        scale for scale in FULL_SCALES if peak <= scale * (MAX_OVERLOAD if scale > 2**7 else 1)
    )
    scale = middle or next(fitting, peak)
    scaled = (floats - middle) / np.float32(scale)
    if middle or channels.dtype == np.int8:
        _check_is_pcm(scaled)
    return scaled


def _check_is_pcm(samples: NDArray[np.float32]) -> None:
    steps = np.abs(np.diff(samples))[np.diff(samples < 0)]
    if len(steps) and np.median(steps) > MAX_STEP_ACROSS_ZERO:
        raise InputError(
            f"these values are not PCM of their type, but may be µ-law; {HOW_TO_DECODE}"
        )


def piece_in_unit_range(values: Any) -> NDArray[np.float32]:
    """A piece of a stream is too short to tell its scale by, so its type must."""
    samples = np.atleast_1d(as_array(values).squeeze())
    if samples.ndim > 1:
        raise InputError("a stream takes one channel: the caller's")
    if samples.dtype == np.int16:
        return samples.astype(np.float32) / np.float32(2**15)
    if samples.dtype.kind != "f" or not np.abs(samples).max(initial=0) <= MAX_FLOAT_PEAK:
        raise InputError("a stream takes floats from -1 to 1, or an array of int16")
    return samples.astype(np.float32, copy=False)
