"""Unmodified scripts. Those marked slow need the dependency group `frameworks`."""

import importlib.util
import shutil
from pathlib import Path

import numpy
import pytest

SCRIPTS = Path(__file__).parent / "scripts"
X = numpy.float32(1.1)
# A double holds the square of a float exactly.
RESIDUAL = float(X) * float(X) - float(X * X)
CPU = ("--device", "cpu")


def needs(framework):
    is_absent = importlib.util.find_spec(framework) is None
    return pytest.mark.skipif(is_absent, reason=f"needs {framework}")


def bisected(home, name, *arguments):
    shutil.copy(SCRIPTS / name, home.path)
    script = ("--", "python", name, *arguments)
    # The split run comes first, so that it is the one to fill the caches.
    assert float(home.run("unfuse", "run", *CPU, *script).stdout) == 0
    assert float(home.run("unfuse", "run", *CPU, "--fused", *script).stdout) == RESIDUAL != 0
    found = home.json("bisect", *CPU, *script)
    assert found["verdict"] == "different"

    files = [path for path in home.path.rglob("*") if path.is_file()]
    theirs = [path for path in files if path.parent != home.path / ".cache/unfuse"]
    assert [path for path in theirs if b"\0.unfuse\0" in path.read_bytes()] == []
    return found, script


def source_of(found):
    [place] = found["lines"]
    return Path(place["file"]).read_text().split("\n")[place["line"] - 1].strip()


def assert_id_names_the_site_in_a_new_run(home, found, script):
    for cache in (".cache", ".cupy", ".triton"):
        shutil.rmtree(home.path / cache, ignore_errors=True)
    sites = [f"--site={site['id']}" for site in found["culprits"]]
    assert float(home.run("unfuse", "run", *CPU, *sites, *script).stdout) == 0


@needs("numba_cuda")
def test_numba_is_bisected_to_the_line_of_the_script(home):
    found, script = bisected(home, "with_numba.py")
    assert source_of(found) == "return x * x - rounded"
    assert found["culprits"][0]["demangled"].startswith("__main__::residuals(")
    assert found["candidates"] > len(found["culprits"])
    assert_id_names_the_site_in_a_new_run(home, found, script)


@pytest.mark.slow
@needs("cupy")
@pytest.mark.parametrize(("kind", "line"), [("raw", 4), ("elementwise", 2)])
def test_cupy_is_bisected_to_the_line_of_the_string(home, kind, line):
    found, script = bisected(home, "with_cupy.py", kind)
    assert found["lines"][0]["line"] == line
    assert ") * whole" in source_of(found)
    assert_id_names_the_site_in_a_new_run(home, found, script)


@pytest.mark.slow
@needs("triton")
def test_triton_is_bisected_to_the_line_of_the_script_and_keeps_no_timings(home):
    found, script = bisected(home, "with_triton.py")
    assert "x * x - " in source_of(found)
    assert list(home.path.rglob("*.cubin")) and not list(home.path.rglob("*.autotune.json"))
    assert_id_names_the_site_in_a_new_run(home, found, script)


@pytest.mark.slow
@needs("torch")
def test_torch_is_bisected_to_its_kernel(home):
    found, script = bisected(home, "with_torch.py")
    assert {"addcmul" in site["demangled"] for site in found["culprits"]} == {True}
    text = home.run("unfuse", "bisect", *CPU, *script).stdout
    assert "\nPyTorch's addcmul_cuda_kernel (float, in vectorized_elementwise_kernel)\n" in text


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param(own, marks=needs(own)) for own in ("cupy", "torch")])
def test_a_frameworks_own_operations_agree_with_numpys(home, name):
    ended = home.run("unfuse", "run", *CPU, "--", "python", SCRIPTS / "operations.py", name)
    assert ended.stdout == "done\n"


@pytest.mark.slow
@needs("torch")
def test_a_matrix_product_stops_with_the_librarys_name(home):
    script = "import torch; x = torch.ones(4, 4).cuda(); print(x @ x)"
    ended = home.run("unfuse", "run", *CPU, "--", "python", "-c", script, status=3)
    assert "libcublas" in ended.stderr and "a GPU" in ended.stderr and ended.stdout == ""


@pytest.mark.slow
@needs("cupy")
def test_an_empty_cache_makes_no_noise(home):
    script = """import cupy
x = cupy.arange(1, 9, dtype="f") / 7
print(x.mean(), x.std(), cupy.ElementwiseKernel("T x, T s", "T y", "y = x * x - s")(x, x * x))"""
    found = home.json("compare", *CPU, "--", "python", "-c", script)
    assert found["first_difference"] and found["notes"] == []


def test_a_script_keeps_its_path_and_its_own_sitecustomize(home):
    (home.path / "own").mkdir()
    (home.path / "own/sitecustomize.py").write_text("MARK = 'mine'")
    home.env["PYTHONPATH"] = str(home.path / "own")
    script = ("python", "-c", "import sys; print(sys.path, sys.modules['sitecustomize'].MARK)")
    assert home.run("unfuse", "run", *CPU, "--", *script).stdout == home.run(*script).stdout
