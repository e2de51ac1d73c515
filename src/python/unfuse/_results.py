"""What the jobs return. Each has the command's JSON as `report`."""

from __future__ import annotations

import html
import json
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from unfuse import _native

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from unfuse._arrays import Layout

Verdict = Literal["same", "different", "inconclusive"]


class Split:
    """`data` is the whole new file."""

    def __init__(self, data: bytes, report: str) -> None:
        self.data = data
        self.report: dict[str, Any] = json.loads(report)

    def __repr__(self) -> str:
        return f"<unfuse.Split: {self.report['split']} split, {self.report['kept']} kept>"


class Verification:
    """True if the second file is the first with sites split, and nothing else."""

    def __init__(self, report: str) -> None:
        self.report: dict[str, Any] = json.loads(report)
        self.faults: list[dict[str, Any]] = self.report["faults"]

    def __bool__(self) -> bool:
        return not self.faults

    def __repr__(self) -> str:
        return f"<unfuse.Verification: {len(self.faults)} faults>"


class Comparison:
    """A kernel's results, fused and split. It prints as the command's text."""

    def __init__(self, experiment: _native.Experiment, layouts: dict[int, Layout]) -> None:
        self._experiment = experiment
        self._layouts = layouts
        self.report: dict[str, Any] = json.loads(experiment.json())
        self.verdict: Verdict = self.report["verdict"]

    @cached_property
    def fused(self) -> list[NDArray[Any]]:
        """Each argument after the original has run. Empty if that did not finish."""
        return self._arrays(is_split=False)

    @cached_property
    def split(self) -> list[NDArray[Any]]:
        """Each argument after the split code has run. Empty if that did not finish."""
        return self._arrays(is_split=True)

    @cached_property
    def truth(self) -> dict[int, NDArray[Any]]:
        """With `truth=True`: the true content of each array as float64, by its position."""
        from unfuse._arrays import array_of

        return {n: array_of(*array, None) for n, array in self._experiment.true_values()}

    def _arrays(self, is_split: bool) -> list[NDArray[Any]]:
        from unfuse._arrays import array_of

        arrays = self._experiment.arrays(is_split) or []
        return [array_of(*array, self._layouts.get(n)) for n, array in enumerate(arrays)]

    def html(self) -> str:
        """The report as one page with plots."""
        return self._experiment.html()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the inputs, both results and a `launch.toml` that replays the run."""
        self._experiment.save(folder)

    def __str__(self) -> str:
        return self._experiment.text()

    def __repr__(self) -> str:
        return f"<unfuse.Comparison of {self.report['kernel']!r}: {self.verdict}>"

    def _repr_html_(self) -> str:
        # In a frame, as the page's styles would otherwise change the whole notebook.
        style = "width: 100%; height: 40em; border: 0; resize: vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html())}"></iframe>'


class Bisection:
    """The lines whose splitting changes a result. It prints as the command's text."""

    def __init__(self, report: str, text: str, comparison: Comparison) -> None:
        self._text = text
        self.report: dict[str, Any] = json.loads(report)
        self.verdict: Verdict = self.report["verdict"]
        self.lines: list[dict[str, Any]] = self.report["lines"]
        """Each with its `file` and `line`, the gravest first."""
        self.culprits: list[dict[str, Any]] = self.report["culprits"]
        """The sites, as `sites` gives them."""
        self.comparison = comparison
        """The original against all selected sites split."""

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<unfuse.Bisection: {self.verdict}, {len(self.culprits)} culprits>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"
