"""Holds a framework's own operations against NumPy's, in each type. It prints those that differ."""

import importlib
import sys

import numpy

OPERATIONS = [
    "x * y - x / y",
    "on.exp(x) + on.sqrt(y) + on.sin(x) + on.tanh(x) + y**y",
    "on.where(x > 0, x, y)",
    "x[x > 0]",
    "y.sum()",
    "y.mean(0)",
    "x.argmax(1)",
    "y.cumsum(1)",
    "on.linalg.norm(x)",
]

framework = importlib.import_module(sys.argv[1])
place = {"device": "cuda"} if sys.argv[1] == "torch" else {}
random = numpy.random.default_rng(0)
for dtype, tolerance in [("float16", 3e-2), ("float32", 1e-5), ("float64", 1e-13)]:
    given = {"x": random.normal(size=(9, 70)), "y": random.uniform(0.5, 1.5, (9, 70))}
    given = {name: array.astype(dtype) for name, array in given.items()}
    moved = {name: framework.asarray(array, **place) for name, array in given.items()}
    for operation in OPERATIONS:
        found = eval(operation, {"on": framework, **moved})
        wanted = eval(operation, {"on": numpy, **given})
        if not numpy.allclose(found.tolist(), wanted, tolerance, tolerance):
            print(dtype, operation)
print("done")
