"""Calls a Python launcher with stand-ins for tensors, and prints what it refuses.

The argument is JSON: the library to pose as, each tensor's dtype, bytes for an element, shape and strides, and keywords.
"""

import importlib
import json
import sys
from types import SimpleNamespace
from typing import Any

from cuda.bindings import driver


def tensor(library: str, dtype: str, size: int, shape: list[int], strides: list[int]) -> SimpleNamespace:
    address = int(driver.cuMemAlloc(size * max(count * stride for count, stride in zip(shape, strides)))[1])
    if library == "torch":
        return SimpleNamespace(
            is_cuda=True,
            device=SimpleNamespace(index=0),
            data_ptr=lambda: address,
            dtype=f"torch.{dtype}",
            shape=shape,
            stride=lambda: strides,
        )
    return SimpleNamespace(
        __cuda_array_interface__={},
        device=SimpleNamespace(id=0),
        data=SimpleNamespace(ptr=address),
        dtype=dtype,
        shape=shape,
        itemsize=size,
        strides=[size * stride for stride in strides],
    )


def main() -> None:
    library, tensors, keywords = json.loads(sys.argv[1])
    stream = SimpleNamespace(cuda_stream=77, ptr=77)
    posing: Any = SimpleNamespace(cuda=SimpleNamespace(current_stream=lambda: stream, get_current_stream=lambda: stream))
    sys.modules[library] = posing
    try:
        importlib.import_module("launcher").launch_k(*(tensor(library, *it) for it in tensors), **keywords)
    except ValueError as problem:
        print(problem)


main()
