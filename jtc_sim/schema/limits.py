"""Limits past which input is refused before anything large is allocated."""

from jtc_sim.schema.errors import InputError

CONFIG_BYTES = 250_000
CONFIG_DEPTH = 20
CONFIG_VALUES = 20_000  # with aliases expanded
TABLE_BYTES = 20_000_000
IMAGE_BYTES = 1_000_000_000
IMAGE_PIXELS = 64_000_000
SLICES = 4096
TILES = 4096
SWEEP_POINTS = 10_000
SWEEP_TRIALS = 10_000_000
MEMORY_BYTES = 16_000_000_000


def require_image_size(name: str, shape: tuple[int, ...], key: str = "") -> None:
    if shape[0] * shape[1] > IMAGE_PIXELS:
        raise InputError(
            f"{shape[0]} × {shape[1]} pixels is past the limit of "
            f"{IMAGE_PIXELS // 10**6} megapixels. Crop the image or scale it down.",
            key=key,
            place=name,
        )


def require_unpacked_size(name: str, size: int) -> None:
    if size > IMAGE_BYTES:
        raise InputError(
            f"{name} has to be unpacked whole, and at {size:,} bytes is past the limit of "
            f"{IMAGE_BYTES:,}. Save fewer frames, or a format that is read a page at a time: "
            ".npy, TIFF, or HDF5 or MATLAB v7.3 in small chunks."
        )
