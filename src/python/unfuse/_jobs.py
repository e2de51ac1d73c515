"""The jobs. NumPy is imported only by those that need it, since the command loads this too."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from unfuse import _native
from unfuse._options import BisectOptions, CompareOptions, Selection, SplitOptions, Threads, flags
from unfuse._results import Bisection, Comparison, Split, Verification

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from unfuse._arrays import Argument, SupportsArray

Source = bytes | bytearray | memoryview | str | os.PathLike[str]


def _source(source: Source) -> bytes | str:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source)
    raise TypeError(f"give a path or the bytes of a file, not {type(source).__name__}")


def split(source: Source, **options: Unpack[SplitOptions]) -> Split:
    """Rewrites each selected fused multiply-add as a multiply and an add, and proves that right.

    `source` is the path or the bytes of a cubin, fatbin, PTX module, object, archive, shared
    library or executable. No file is changed.

    `ops`, `kernel`, `arch`, `line`, `site` and `keep` select sites, each by a string or a list of
    them: `split(cubin, ops=["f32"], line="solver.cu:15")`. With none, all sites are split but
    those of division, square root and the maths library.
    """
    return Split(*_native.split(_source(source), flags(options, SplitOptions.__annotations__)))


def sites(source: Source, **options: Unpack[Selection]) -> list[dict[str, Any]]:
    """The sites that `split` would split, each with its `id`, `kernel`, `file`, `line` and more."""
    found = _native.sites(_source(source), flags(options, Selection.__annotations__))
    return list(json.loads(found))


def verify(original: Source, rewritten: Source, **options: Unpack[Threads]) -> Verification:
    """Proves, from the two files alone, that the second is the first with sites split."""
    words = flags(options, Threads.__annotations__)
    return Verification(_native.verify(_source(original), _source(rewritten), words))


def compare(
    source: Source,
    *,
    args: Sequence[Argument] = (),
    symbols: Mapping[str, Argument] | None = None,
    reference: Mapping[int, SupportsArray] | None = None,
    truth: bool = False,
    **options: Unpack[CompareOptions],
) -> Comparison:
    """Runs one kernel fused and split, on a GPU or in the emulator.

    `compare("k.cubin", grid=1, block=32, args=[x, out, numpy.int32(7)])` passes a pointer to a
    copy of each array, and each NumPy scalar by value. The arrays are left as they are.

    `symbols` fills `__constant__` and `__device__` variables by name, and `reference` gives known
    answers by the argument's position. `max_ulp`, `atol` and `rtol` say what counts as the same.
    `truth` also computes in higher precision, to tell which variant is right.
    """
    from unfuse._arrays import Arrays

    words = flags(options, CompareOptions.__annotations__) + ["--truth"] * truth
    arrays = Arrays(args, symbols or {}, reference or {})
    experiment = _native.compare(_source(source), words + arrays.flags, arrays)
    return Comparison(experiment, arrays.layouts)


def bisect(
    source: Source,
    *,
    args: Sequence[Argument] = (),
    symbols: Mapping[str, Argument] | None = None,
    **options: Unpack[BisectOptions],
) -> Bisection:
    """Finds the source lines whose splitting changes a kernel's result. It is called as `compare`.

    `by="site"` goes down to instructions, and `limit` stops after that many culprits.
    """
    from unfuse._arrays import Arrays

    words = flags(options, BisectOptions.__annotations__)
    arrays = Arrays(args, symbols or {}, {})
    report, text, experiment = _native.bisect(_source(source), words + arrays.flags, arrays)
    return Bisection(report, text, Comparison(experiment, arrays.layouts))
