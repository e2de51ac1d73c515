"""The exceptions. A keyword that is unknown or has a bad value raises TypeError or ValueError."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any


class Error(Exception):
    """Any failure of a job."""

    place: Sequence[str] = ()
    """The file, the entry in it or the argument that it is about, where that is known."""

    @classmethod
    def _of(cls, message: str, data: str) -> Error:
        error = cls(message)
        vars(error).update(json.loads(data))
        return error


class InputError(Error):
    """The input is unreadable or damaged, or the request makes no sense for it."""


class KernelError(InputError):
    """The kernel faults or hangs, both fused and split."""

    abort: dict[str, Any]
    """Its `kind`, which is `fault` or `hang`, and its `message`."""


class UnsupportedError(Error):
    """The input is valid, but cannot be handled safely."""


class RefusedError(UnsupportedError):
    """No rewrite of some kernels could be proved right."""

    refusals: list[dict[str, Any]]
    """Each with its `kernel`, `arch`, `offset`, `instruction`, `reason` and `advice`."""


class UnverifiedError(UnsupportedError):
    """The rewritten code failed verification, and was thrown away."""

    faults: list[dict[str, Any]]
    """Each with its `kernel`, `offset`, `kind` and `message`."""
