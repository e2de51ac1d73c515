"""NumPy's arrays, into a launch and out of it."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy
from numpy.typing import NDArray


class SupportsArray(Protocol):
    def __array__(self) -> NDArray[Any]: ...


Argument = SupportsArray | bytes | str | os.PathLike[str]
Layout = tuple[numpy.dtype[Any], tuple[int, ...]]


class Given(NamedTuple):
    position: int
    npy: bytes
    by_value: bool


class Arrays:
    """The arguments of a launch: flags for those that are text, and the others beside them."""

    def __init__(
        self,
        args: Sequence[Argument],
        symbols: Mapping[str, Argument],
        reference: Mapping[int, SupportsArray],
    ) -> None:
        if isinstance(args, str | bytes | numpy.ndarray):
            raise TypeError("args is a list, with one item for each of the kernel's parameters")
        self.flags: list[str] = []
        self.args: list[Given] = []
        self.symbols: list[Given] = []
        self.references = [_given(n, known, f"reference {n}") for n, known in reference.items()]
        self.layouts: dict[int, Layout] = {}
        for n, argument in enumerate(args):
            self.flags.append(f"--arg={_text(n, argument, f'argument {n}', self.args)}")
            if hasattr(argument, "__array__"):
                array = numpy.asarray(argument)
                self.layouts[n] = (array.dtype.newbyteorder("<"), array.shape)
        for n, (name, content) in enumerate(symbols.items()):
            self.flags.append(f"--symbol={name}={_text(n, content, name, self.symbols)}")


def _text(position: int, argument: Argument, name: str, others: list[Given]) -> str:
    if isinstance(argument, str | os.PathLike):
        return os.fsdecode(argument)
    if isinstance(argument, bytes):
        return f"hex:{argument.hex()}"
    others.append(_given(position, argument, name))
    return "u8:0"


def _given(position: int, argument: SupportsArray, name: str) -> Given:
    if not hasattr(argument, "__array__"):
        raise TypeError(
            f"{name} is a Python {type(argument).__name__}, which has no type on a GPU; "
            "give a NumPy array, or a scalar such as numpy.int32(7) or numpy.float32(2.5)"
        )
    array = numpy.asarray(argument)
    if array.dtype.hasobject:
        raise TypeError(f"{name} holds Python objects, which have no type on a GPU")
    # The reader would take any two bytes of no type for bfloat16.
    if array.dtype.names:
        array = numpy.frombuffer(array.tobytes(), numpy.uint8)
    file = io.BytesIO()
    numpy.save(file, numpy.asarray(array, order="C"), allow_pickle=False)
    return Given(position, file.getvalue(), by_value=isinstance(argument, numpy.generic))


def array_of(element: str, shape: list[int], data: bytes, given: Layout | None) -> NDArray[Any]:
    """With the type and the shape that the argument was given in, if it was an array."""
    code = "V2" if element == "bf16" else f"<{element[0]}{int(element[1:]) // 8}"
    dtype, lengths = given or (numpy.dtype(code), tuple(shape))
    return numpy.frombuffer(bytearray(data), dtype).reshape(lengths)
