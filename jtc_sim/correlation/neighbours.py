"""Each pixel beside its neighbour in some direction."""

from jtc_sim.schema.arrays import Array

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
STEP = 3  # pixels from a peak to its surroundings


def beside(first: Array, second: Array, down: int, across: int) -> tuple[Array, Array]:
    """Each pixel of `first` with the pixel of `second` that lies `down` and `across` from it."""
    rows, cols = (max(n - abs(by), 0) for n, by in zip(first.shape, (down, across), strict=True))
    return (
        first[max(-down, 0) :, max(-across, 0) :][:rows, :cols],
        second[max(down, 0) :, max(across, 0) :][:rows, :cols],
    )
