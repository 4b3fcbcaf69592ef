"""Where the arithmetic runs. Elements use only the array API, so one code serves both."""

import os
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
import scipy.fft

from jtc_sim.optics.propagation import draws
from jtc_sim.schema.arrays import Array, Shape, quantile
from jtc_sim.schema.errors import MachineError, import_extra
from jtc_sim.schema.model import AnyCase, Model, or_word
from jtc_sim.schema.quantities import Whole

Tensor = Any  # an array of the back end in use
_BLOCK_SAMPLES = 1 << 18  # smaller blocks lose more to threads handing over than they gain in cache
_Threads = Annotated[Whole, pydantic.Field(ge=1, le=256)]


@dataclass(frozen=True)
class Backend:
    """numpy, with scipy's FFT."""

    double: bool = True

    @property
    def xp(self) -> Any:
        return np

    @property
    def device(self) -> str:
        return "cpu"

    @property
    def is_gpu(self) -> bool:
        """Then few large steps are faster than many small ones."""
        return self.device == "cuda"

    @property
    def host_type(self) -> type[np.floating[Any]]:
        return np.float64 if self.double else np.float32

    def in_double(self) -> "Backend":
        return replace(self, double=True)

    def dtype(self, is_complex: bool = False) -> Any:
        names = ("float64", "complex128") if self.double else ("float32", "complex64")
        return getattr(self.xp, names[is_complex])

    def array(self, values: Any) -> Tensor:
        """Values of the host or of this device, at this precision and on this device."""
        return np.asarray(values, self.dtype(np.iscomplexobj(values)))

    def host(self, tensor: Tensor) -> Array:
        return np.asarray(tensor)

    def keeps(self, values: Any) -> bool:
        """Whether they are on this device already, and are not numpy's."""
        return False

    def quantile(self, tensor: Tensor, share: float) -> float:
        return quantile(tensor, share)

    def zeros(self, shape: Shape, is_complex: bool = False) -> Tensor:
        return self.xp.zeros(shape, dtype=self.dtype(is_complex), device=self.device)

    def empty(self, shape: Shape, is_complex: bool = False) -> Tensor:
        return self.xp.empty(shape, dtype=self.dtype(is_complex), device=self.device)

    def blocks(self, lines: int, length: int, samples: int = _BLOCK_SAMPLES) -> list[slice]:
        """Runs of lines that fit in cache, so that several steps cost one trip to memory."""
        step = lines if self.is_gpu else max(samples // length // 8, 1) * 8
        return [slice(start, min(start + step, lines)) for start in range(0, lines, step)]

    def is_complex(self, tensor: Tensor) -> bool:
        return bool(self.xp.isdtype(tensor.dtype, "complex floating"))

    def fft(
        self, kind: str, tensor: Tensor, length: int, axis: int, *, overwrite: bool = False
    ) -> Tensor:
        """A 1-D fft, ifft, rfft or irfft, zero-padded."""
        return getattr(scipy.fft, kind)(tensor, length, axis, overwrite_x=overwrite)

    def normal(self, like: Tensor, rng: np.random.Generator) -> Tensor:
        return draws.normal(like.size, rng).astype(like.dtype, copy=False).reshape(like.shape)

    def as_pairs(self, tensor: Tensor) -> Tensor:
        """A complex array's own memory, with real and imaginary parts in turn along each row."""
        return tensor.view(self.dtype())

    def looked_up(self, table: Tensor, levels: Tensor) -> Tensor:
        """`levels` are whole, though they are floats."""
        return table.take(levels.astype(np.intp), mode="clip")

    def scale_into(self, target: Tensor, values: Tensor, factor: float | Tensor) -> None:
        np.multiply(values, factor, out=target)

    def picked(self, plane: Tensor, where: Tensor) -> Tensor:
        """At flat indices. Flattening a transposed or broadcast plane would copy it."""
        if plane.flags.c_contiguous:
            return plane.take(where)
        return plane[np.divmod(where, plane.shape[1])]

    def digitise(self, values: Tensor, top: float) -> None:
        """Round to whole numbers from 0 to `top`, in place."""
        np.rint(values, out=values).clip(0.0, top, out=values)

    def indices(self, mask: Tensor) -> Tensor:
        """The flat ones, where it is true."""
        return self.xp.nonzero(self.xp.reshape(mask, (-1,)))[0]

    def poisson(self, mean: Tensor, rng: np.random.Generator) -> Tensor:
        """For a row of small means."""
        return draws.poisson(mean, rng).astype(mean.dtype)


@dataclass(frozen=True)
class TorchBackend(Backend):
    """PyTorch. Noise is drawn on the device, seeded from the numpy stream."""

    where: str = "cpu"

    @property
    def xp(self) -> Any:
        return import_extra("array_api_compat.torch", "gpu", "compute.backend: torch or cuda")

    @property
    def device(self) -> str:
        return self.where

    def array(self, values: Any) -> Tensor:
        if not self.keeps(values):
            host = np.asarray(values)  # a binary pattern travels as bytes
            host = host if host.dtype == bool else Backend(self.double).array(host)
            values = self.xp.asarray(np.array(host), device=self.device)
        return values.to(self.dtype(values.is_complex()))

    def keeps(self, values: Any) -> bool:
        return isinstance(values, self.xp.Tensor)

    def quantile(self, tensor: Tensor, share: float) -> float:
        ordered = self.xp.sort(tensor.reshape(-1))  # torch.quantile refuses large tensors
        index, part = divmod(share * (len(ordered) - 1), 1)
        low, *high = ordered[int(index) : int(index) + 2].tolist()
        return float(low + part * (sum(high) - low))

    def host(self, tensor: Tensor) -> Array:
        return np.asarray(tensor.cpu().resolve_conj().numpy())

    def fft(
        self, kind: str, tensor: Tensor, length: int, axis: int, *, overwrite: bool = False
    ) -> Tensor:
        return getattr(self.xp.fft, kind)(tensor, n=length, dim=axis)

    def looked_up(self, table: Tensor, levels: Tensor) -> Tensor:
        return table[levels.long().clip(0, len(table) - 1)]

    def scale_into(self, target: Tensor, values: Tensor, factor: float | Tensor) -> None:
        target[...] = values * factor

    def picked(self, plane: Tensor, where: Tensor) -> Tensor:
        return plane.take(where)

    def digitise(self, values: Tensor, top: float) -> None:
        values.round_().clamp_(0.0, top)

    def _generator(self, rng: np.random.Generator) -> Any:
        return self.xp.Generator(self.device).manual_seed(int(rng.integers(2**63)))

    def normal(self, like: Tensor, rng: np.random.Generator) -> Tensor:
        return self.xp.empty_like(like).normal_(generator=self._generator(rng))

    def poisson(self, mean: Tensor, rng: np.random.Generator) -> Tensor:
        return self.xp.poisson(mean, generator=self._generator(rng))


DOUBLE = Backend()


class Compute(Model):
    """How the simulation runs. None of this changes the physics."""

    precision: Annotated[Literal["auto", "single", "double", "float32", "float64"], AnyCase] = (
        "auto"
    )
    """`auto` takes double precision where single would show in the result."""
    backend: Annotated[Literal["numpy", "torch", "cuda"], AnyCase] = "numpy"
    """`torch` is PyTorch on the CPU, `cuda` PyTorch on a GPU."""
    threads: Annotated[_Threads | Literal["auto"], or_word(_Threads, "auto")] = "auto"
    """Slices worked on at once; `auto` is one for each core, up to 8, as memory allows."""

    @property
    def asks_for_double(self) -> bool:
        return self.precision in ("double", "float64")

    @property
    def thread_count(self) -> int:
        if self.threads != "auto":
            return self.threads
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, 8)

    def open(self, double: bool) -> Backend:
        if self.backend == "numpy":
            return Backend(double)
        backend = TorchBackend(double, "cuda" if self.backend == "cuda" else "cpu")
        if not backend.xp.cuda.is_available() and self.backend == "cuda":
            raise MachineError(
                "PyTorch finds no CUDA device. Install a CUDA build of PyTorch "
                "on a machine with a GPU, or set compute.backend to numpy.",
                key="compute.backend",
            )
        return backend
