"""A pytest conformance kit. Subclass one of these as `Test...`, and set its attributes."""

from .backends import BackendConformance
from .hardware import HardwareConformance
from .models import ModelConformance

__all__ = ["BackendConformance", "HardwareConformance", "ModelConformance"]
