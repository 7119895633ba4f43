"""Detect paths that are unlike the normal ones, at a set false alarm rate."""

from ._detector import SignatureOutlierDetector

__all__ = ["SignatureOutlierDetector"]
