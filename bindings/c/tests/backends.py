"""A PyPI package together with one kind of array for it."""

import ctypes
import importlib
import math
import weakref

import numpy as np


class Backend:
    on_gpu = True

    def __init__(self):
        self.name = "cufinufft" if self.on_gpu else "finufft"
        self.package = importlib.import_module(self.name)
        self.declarations = importlib.import_module(f"{self.name}._{self.name}")
        self.is_2_6 = self.package.__version__.startswith("2.6")
        # Only rustnufft has this function, so no test can pass on the original.
        self._last_error = self.function("last_error")
        self._last_error.restype = ctypes.c_char_p

    def function(self, name):
        return getattr(self.declarations.lib, f"{self.name}_{name}")

    def last_error(self):
        return self._last_error().decode()

    def option(self, name):
        """The name of an option that has a prefix on the GPU."""
        return f"gpu_{name}" if self.on_gpu else name

    def address(self, array):
        return array.__cuda_array_interface__["data"][0]


class NumPy(Backend):
    on_gpu = False
    put = get = staticmethod(np.array)

    def address(self, array):
        return array.ctypes.data


class CuPy(Backend):
    def put(self, array):
        return importlib.import_module("cupy").array(array)

    def get(self, array):
        return array.get()


class Torch(Backend):
    def put(self, array):
        return importlib.import_module("torch").tensor(array, device="cuda")

    def get(self, array):
        return array.cpu().numpy()


class Driver(Backend):
    """Arrays made with the driver alone, which tools/emulate can stand in for."""

    def __init__(self):
        super().__init__()
        self.cuda = DriverArray.cuda = ctypes.CDLL("libcuda.so.1")
        assert self.cuda.cuInit(0) == 0
        self.use_gpu(0)

    def use_gpu(self, ordinal):
        context = ctypes.c_void_p()
        assert self.cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), ordinal) == 0
        assert self.cuda.cuCtxSetCurrent(context) == 0

    def put(self, array):
        array = np.ascontiguousarray(array)
        copy = DriverArray(array.shape, array.dtype)
        assert self.cuda.cuMemcpyHtoD_v2(copy.pointer, array.ctypes, ctypes.c_size_t(array.nbytes)) == 0
        return copy

    def get(self, array):
        copy = np.empty(array.shape, array.dtype)
        assert self.cuda.cuMemcpyDtoH_v2(copy.ctypes, array.pointer, ctypes.c_size_t(copy.nbytes)) == 0
        return copy


class DriverArray:
    """As much of an array as `cufinufft` asks for."""

    cuda = None
    flags = np.empty(1).flags

    def __init__(self, shape, dtype, base=None):
        self.shape, self.dtype, self.base = tuple(shape), np.dtype(dtype), base
        self.ndim, self.size = len(shape), math.prod(shape)
        self.pointer = base.pointer if base else ctypes.c_void_p()
        if not base:
            size = ctypes.c_size_t(max(self.size, 1) * self.dtype.itemsize)
            assert self.cuda.cuMemAlloc_v2(ctypes.byref(self.pointer), size) == 0
            weakref.finalize(self, self.cuda.cuMemFree_v2, self.pointer)
        self.__cuda_array_interface__ = {"data": (self.pointer.value, False)}

    def reshape(self, shape):
        return DriverArray(shape, self.dtype, base=self)


BACKENDS = {"numpy": NumPy, "cupy": CuPy, "torch": Torch, "driver": Driver}
