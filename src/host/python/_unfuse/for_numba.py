"""numba-cuda, which has no setting for lines but an argument of each kernel."""

from __future__ import annotations

from typing import Any


def add_lines(dispatcher: Any) -> None:
    kind = dispatcher.CUDADispatcher
    initialise = kind.__init__

    def with_lines(self: Any, *args: Any, **keywords: Any) -> None:
        initialise(self, *args, **keywords)
        # A debug build has them already.
        if not self.targetoptions.get("debug"):
            self.targetoptions["lineinfo"] = True

    kind.__init__ = with_lines
    # Its cache does not tell a build with lines from one without, and shifts the numbers in names.
    kind.enable_caching = lambda self: None
