"""The installed module and command."""

import html
import os
import pickle
import shutil
import signal
import threading
import time
from pathlib import Path

import numpy
import pytest

import unfuse

CUBINS = Path(__file__).parents[2] / "cubins"
# Of each pair it gives the product, and on line 10 that product's rounding error.
RESIDUAL = CUBINS / "sm_80/wanted_residual.cubin"
PAIRS = numpy.random.default_rng(0).uniform(1, 2, (32, 2)).astype(numpy.float32)
PRODUCTS = PAIRS[:, 0] * PAIRS[:, 1]
ERRORS = PAIRS[:, 0].astype(float) * PAIRS[:, 1] - PRODUCTS
WARP = {"grid": 1, "block": 32, "device": "cpu"}


def launch(pairs=PAIRS):
    return {**WARP, "args": [pairs, numpy.zeros_like(PAIRS), numpy.int32(32)]}


def test_the_reports_are_the_commands_json(home):
    result = unfuse.split(RESIDUAL.read_bytes(), ops=["f32"], keep=["math"])
    assert result.report["split"] == 1
    assert result.report == home.json("split", RESIDUAL, "-o", "out", "--ops", "f32")
    assert result.data == (home.path / "out").read_bytes()
    assert unfuse.sites(RESIDUAL) == home.json("list", RESIDUAL)["sites"]
    assert unfuse.verify(RESIDUAL, result.data).report == home.json("verify", RESIDUAL, "out")


def test_a_path_and_bytes_have_the_same_sites():
    [site] = unfuse.sites(str(RESIDUAL))
    assert (site["kernel"], site["line"]) == ("k", 10)
    assert unfuse.sites(bytearray(RESIDUAL.read_bytes())) == [site]
    assert unfuse.sites(RESIDUAL, ops="f64") == unfuse.sites(unfuse.split(RESIDUAL).data) == []


def test_other_code_does_not_verify():
    assert unfuse.verify(RESIDUAL, unfuse.split(RESIDUAL).data)
    other = unfuse.verify(RESIDUAL, CUBINS / "sm_80/range_edges.cubin")
    assert not other and other.faults


@pytest.mark.parametrize("pairs", [PAIRS, numpy.asfortranarray(PAIRS), PAIRS.astype(">f4")])
def test_compare_gives_both_results_as_arrays(pairs):
    given = launch(pairs)
    result = unfuse.compare(RESIDUAL, **given)
    assert result.verdict == result.report["verdict"] == "different"
    assert result.fused[1].dtype == numpy.float32
    numpy.testing.assert_array_equal(result.fused[1], numpy.stack([PRODUCTS, ERRORS], 1))
    numpy.testing.assert_array_equal(result.split[1], numpy.stack([PRODUCTS, 0 * ERRORS], 1))
    assert not given["args"][1].any()


def test_a_tolerance_and_a_selection_decide_the_verdict():
    assert unfuse.compare(RESIDUAL, atol=1e-6, **launch()).verdict == "same"
    assert unfuse.compare(RESIDUAL, ops="f64", **launch()).verdict == "inconclusive"


def test_truth_tells_which_variant_is_right():
    result = unfuse.compare(RESIDUAL, truth=True, **launch())
    assert (
        "nearer" in result.report["truth"]
        and "truth" not in unfuse.compare(RESIDUAL, **launch()).report
    )
    numpy.testing.assert_array_equal(result.truth[1][:, 0], PRODUCTS + ERRORS)


def test_a_variable_is_filled():
    args, ones = ["f32[64]=2", "f32[32]"], numpy.float32([3, 0])
    cubin = CUBINS / "verdicts/unset_constant.cubin"
    result = unfuse.compare(cubin, args=args, symbols={"softening": ones}, **WARP)
    assert result.split[1].tolist() == [2 * 3 + 2] * 32


def test_bisect_names_the_line():
    found = unfuse.bisect(RESIDUAL.read_bytes(), **launch())
    assert [place["line"] for place in found.lines] == [10]
    assert found.culprits == unfuse.sites(RESIDUAL) and "wanted_residual.cu:10" in str(found)


def test_a_notebook_shows_the_page_and_a_saved_run_replays(tmp_path):
    result = unfuse.compare(RESIDUAL, **launch())
    assert "<svg" in result.html() and html.escape(result.html()) in result._repr_html_()
    result.save(tmp_path / "run")
    again = unfuse.compare(RESIDUAL, launch=tmp_path / "run/launch.toml", device="cpu")
    numpy.testing.assert_array_equal(again.fused[1], result.fused[1])


def test_errors_hold_their_data():
    with pytest.raises(unfuse.RefusedError) as refused:
        unfuse.split(CUBINS / "sm_100/range_edges.cubin", arch="sm_103")
    [refusal] = pickle.loads(pickle.dumps(refused.value)).refusals
    assert (refusal["kernel"], refusal["arch"]) == ("k", "sm_100")
    with pytest.raises(unfuse.KernelError) as faulted:
        unfuse.compare(RESIDUAL, args=[PAIRS, PAIRS[:1], numpy.int32(32)], **WARP)
    assert faulted.value.abort["kind"] == "fault"


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: unfuse.split(b"no code"), unfuse.Error, "cubin"),
        (lambda: unfuse.sites("absent.cubin"), unfuse.InputError, "absent.cubin"),
        (lambda: unfuse.sites(7), TypeError, "not int"),
        (lambda: unfuse.sites(RESIDUAL, opz="f32"), TypeError, "opz"),
        (lambda: unfuse.sites(RESIDUAL, ops="f33"), ValueError, "f33"),
        (lambda: unfuse.split(RESIDUAL, site=[]), ValueError, "selects nothing"),
        (lambda: unfuse.compare(RESIDUAL, args=[PAIRS, PAIRS, 7], **WARP), TypeError, "int32"),
        (lambda: unfuse.compare(RESIDUAL, args=[PAIRS], **WARP), unfuse.InputError, "3"),
    ],
)
def test_bad_input_is_named(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


def test_long_work_lets_other_threads_run_and_ends_on_ctrl_c():
    def threads():
        return set(os.listdir("/proc/self/task"))

    # Days of work. The timer can only fire while the interpreter is free.
    args = ["f32[64]=0.5", "f32[32]", numpy.int32(10_000), numpy.float32(0.5)]
    before, timer = threads(), threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        unfuse.compare(CUBINS / "verdicts/guarded.cubin", args=args, **{**WARP, "grid": 10**8})
    deadline = time.monotonic() + 60
    while threads() - before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not threads() - before


def test_the_command_gives_its_version_and_its_statuses(home):
    assert unfuse.__version__ in home.run("unfuse", "--version").stdout
    assert "absent" in home.run("unfuse", "list", "absent", status=2).stderr
    home.run("python", "-m", "unfuse", "run", "--device=cpu", "--", "sh", "-c", "exit 7", status=7)


def test_a_link_to_the_command_stands_in_for_a_compiler(home):
    for folder in ("links", "real"):
        (home.path / folder).mkdir()
    (home.path / "links/ptxas").symlink_to(shutil.which("unfuse", path=home.env["PATH"]))
    (home.path / "real/ptxas").write_text(f'#!/bin/sh\ncp "{RESIDUAL}" out.cubin')
    (home.path / "real/ptxas").chmod(0o755)
    home.env["PATH"] = f"{home.path}/links:{home.path}/real:{home.env['PATH']}"
    home.run("ptxas", "-o", "out.cubin", "in.ptx")
    assert (home.path / "out.cubin").read_bytes() == unfuse.split(RESIDUAL).data
