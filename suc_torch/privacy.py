"""Keeping libraries from reporting on their users."""

import os


def disable_onnx_telemetry() -> None:
    """Call before importing ONNX Runtime, which would send a device id and events to its makers."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
