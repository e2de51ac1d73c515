"""Splits the fused multiply-adds in compiled NVIDIA GPU code, and finds those that matter.

These functions work on one file or one kernel. For a whole script, use the command:
`unfuse bisect -- python script.py`.

Each keyword is the command's flag of that name, and each report is the command's JSON as a dict.
"""

import os
import sys

from unfuse import _native
from unfuse._errors import (
    Error,
    InputError,
    KernelError,
    RefusedError,
    UnsupportedError,
    UnverifiedError,
)
from unfuse._jobs import bisect, compare, sites, split, verify
from unfuse._results import Bisection, Comparison, Split, Verification

__all__ = [
    "Bisection",
    "Comparison",
    "Error",
    "InputError",
    "KernelError",
    "RefusedError",
    "Split",
    "UnsupportedError",
    "UnverifiedError",
    "Verification",
    "bisect",
    "compare",
    "sites",
    "split",
    "verify",
]
__version__ = _native.VERSION

_native.set_launcher(sys.executable, os.path.join(os.path.dirname(__file__), "__main__.py"))
