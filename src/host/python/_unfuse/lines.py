"""Lines should change no instruction. That is checked, as it is the user's code that must run."""

from __future__ import annotations

import struct

EXECUTABLE = 4


def is_same_code(plain: bytes, with_lines: bytes) -> bool:
    """False for what is no cubin, as its instructions are still to be chosen."""
    return plain.startswith(b"\x7fELF") and _code(plain) == _code(with_lines)


def _code(cubin: bytes) -> list[bytes]:
    table, count = struct.unpack_from("<40xQ12xH", cubin)
    sections = struct.iter_unpack("<8xQ8xQQ24x", cubin[table : table + 64 * count])
    return sorted(cubin[at : at + size] for flags, at, size in sections if flags & EXECUTABLE)
