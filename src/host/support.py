from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from cuda.bindings import driver


def _call(function: Any, *arguments: object) -> Any:
    status, *results = function(*arguments)
    if int(status) != 0:
        raise RuntimeError(f"{function.__name__} gave {status.name}")
    return results[0] if results else None


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def _ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


class _Array:
    """A PyTorch or CuPy tensor with `rank` axes, as it lies in memory. Further axes at its front are joined."""

    def __init__(self, name: str, tensor: Any, dtypes: Sequence[str], rank: int, is_transposed: bool) -> None:
        self.name, self.is_torch = name, hasattr(tensor, "data_ptr")
        _require(self.is_torch or hasattr(tensor, "__cuda_array_interface__"), f"{name} is no PyTorch or CuPy tensor")
        if self.is_torch:
            _require(tensor.is_cuda, f"{name} is not on a GPU")
            self.address, device, strides = tensor.data_ptr(), tensor.device.index, list(tensor.stride())
        else:
            self.address, device = tensor.data.ptr, tensor.device.id
            strides = [stride // tensor.itemsize for stride in tensor.strides]
        _require(device == int(_call(driver.cuCtxGetDevice)), f"{name} is on device {device}, which is not the current one")
        dtype = str(tensor.dtype).removeprefix("torch.")
        _require(dtype in dtypes, f"{name} must be of {dtypes[0]}, not {dtype}")
        self.given = tuple(tensor.shape)
        axes = [(1, 0)] * (rank - len(strides)) + list(zip(self.given, strides))
        if is_transposed:
            axes[-2:] = axes[-1], axes[-2]
        while len(axes) > rank:
            (count, step), (inner_count, inner_step) = axes[:2]
            _require(1 in (count, inner_count) or step == inner_count * inner_step, f"the first axes of {name} have gaps")
            axes[:2] = [(count * inner_count, step if inner_count == 1 else inner_step)]
        self.shape: list[int] = [count for count, _ in axes]
        self.strides: list[int] = [step for _, step in axes]
        self.is_transposed = is_transposed

    def require_shape(self, shape: list[int]) -> None:
        shown = [*shape[:-2], *reversed(shape[-2:])] if self.is_transposed else shape
        _require(self.shape == shape, f"{self.name} must have the shape {tuple(shown)}, not {self.given}")

    def pitch(self, axis: int, shape: list[int]) -> int:
        """An axis of one element has no stride that means anything."""
        self.require_shape(shape)
        steps = [self.strides[outer] for outer in range(axis + 1) if self.shape[outer] > 1]
        width = math.prod(self.shape[axis + 1 :])
        order = "column" if self.is_transposed else "row"
        _require(not steps or steps[-1] >= width, f"{self.name} must be {order}-major")
        return steps[-1] if steps else _ceil_div(width, 16) * 16

    def check(self, shape: list[int], strides: list[int], alignment: int) -> None:
        # Packed data, such as atoms of scales, may also come as one long vector.
        if self.given != (shape[0] * strides[0],) or self.strides[-1] != 1:
            self.require_shape(shape)
            lies_right = all(count == 1 or step == wanted for count, step, wanted in zip(shape, self.strides, strides))
            _require(lies_right, f"{self.name} has gaps or an order that the kernel does not take")
        _require(self.address % alignment == 0, f"{self.name} is not aligned to {alignment} bytes")

    def current_stream(self) -> int:
        if self.is_torch:
            return int(importlib.import_module("torch").cuda.current_stream().cuda_stream)
        return int(importlib.import_module("cupy").cuda.get_current_stream().ptr)


@functools.cache
def _kernel(ptx: str, entry: str) -> Any:
    library = _call(driver.cuLibraryLoadData, ptx.encode() + b"\0", [], [], 0, [], [], 0)
    return _call(driver.cuLibraryGetKernel, library, entry.encode())


def _count_sms() -> int:
    attribute = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
    return int(_call(driver.cuDeviceGetAttribute, attribute, _call(driver.cuCtxGetDevice)))


@contextlib.contextmanager
def _scratch(size: int, is_cleared: bool, stream: int) -> Iterator[int]:
    """Memory that lasts until the stream has run what was put into it meanwhile."""
    address = _call(driver.cuMemAllocAsync, size, stream)
    try:
        if is_cleared:
            _call(driver.cuMemsetD8Async, address, 0, size, stream)
        yield int(address)
    finally:
        _call(driver.cuMemFreeAsync, address, stream)


def _encode(kind: str, swizzle: str, array: _Array, *lists: list[int]) -> Any:
    """With corners, the map is for im2col, and its box is the channels and the pixels of one copy."""
    dims, strides, box, steps, lower, upper = lists
    tensor = (
        getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{kind}"),
        len(dims),
        array.address,
        [driver.cuuint64_t(extent) for extent in dims],
        [driver.cuuint64_t(stride) for stride in strides],
    )
    copies = (
        [driver.cuuint32_t(step) for step in steps],
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(driver.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{swizzle}"),
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    if lower:
        return _call(driver.cuTensorMapEncodeIm2col, *tensor, lower, upper, *box, *copies)
    return _call(driver.cuTensorMapEncodeTiled, *tensor, [driver.cuuint32_t(extent) for extent in box], *copies)


def _launch(kernel: Any, shape: Sequence[int], shared_bytes: int, stream: int, arguments: Sequence[Any]) -> None:
    function = _call(driver.cuKernelGetFunction, kernel)
    attribute = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    _call(driver.cuFuncSetAttribute, function, attribute, shared_bytes)
    places = [value.getPtr() if hasattr(value, "getPtr") else ctypes.addressof(value) for value in arguments]
    table = (ctypes.c_void_p * len(places))(*places)
    _call(driver.cuLaunchKernel, function, *shape, shared_bytes, stream, ctypes.addressof(table), 0)
