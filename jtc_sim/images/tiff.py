"""TIFF pages. tifffile decodes them, since Pillow misreads or refuses many scientific ones."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from jtc_sim.images.orientation import upright, upright_shape
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError

_COLOURS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


def _photometric(page: Any) -> Any:
    kind = page.tags.valueof("PhotometricInterpretation", PHOTOMETRIC.MINISBLACK)
    # This is how ImageJ saves a display table, coloured or inverted, beside the measured values.
    is_for_display = page.parent.is_imagej and kind in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE)
    return PHOTOMETRIC.MINISBLACK if is_for_display else kind


def _has_alpha(page: Any) -> bool:
    extra = page.samplesperpixel - _COLOURS[_photometric(page)]
    return bool(extra > 0 and tuple(page.extrasamples[:1]) != (EXTRASAMPLE.UNSPECIFIED,))


def _grey_or_rgb(page: Any, samples: Array) -> Array:
    kind, bits = _photometric(page), page.bitspersample
    colours = samples[..., : _COLOURS[kind]]
    full = 1 if samples.dtype.kind == "f" else 2**bits - 1
    if kind == PHOTOMETRIC.PALETTE:
        table = page.colormap.T
        if bits <= 8:  # the standard has maps run to 65535, but many programs write them to 255
            table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        return np.asarray(table[colours[..., 0]])
    if EXTRASAMPLE.ASSOCALPHA in page.extrasamples[:1]:  # stored multiplied by the opacity
        opacity = samples[..., _COLOURS[kind], None] / full
        colours = _like(colours / np.where(opacity > 0, opacity, 1), samples)
    if kind == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
        colours = full - colours
    elif kind == PHOTOMETRIC.SEPARATED:
        colours = _like((full - colours[..., :3]) * (1 - colours[..., 3:] / full), samples)
    elif kind == PHOTOMETRIC.YCBCR and page.compression not in (6, 7):  # JPEG arrives as RGB
        colours = colours[..., :1]
    return np.asarray(colours * (255 // full) if bits in (1, 2, 4) else colours)


def _like(values: Array, samples: Array) -> Array:
    if samples.dtype.kind != "f":
        values = np.minimum(np.rint(values), np.iinfo(samples.dtype).max)
    return values.astype(samples.dtype)


class TiffPages:
    """The pages that are pictures in their own right: no thumbnails or masks."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        # With these on, tifffile would open the other files that a description names.
        self._file: Any = tifffile.TiffFile(
            stream, is_ome=False, is_mmstack=False, is_ndtiff=False, is_scanimage=False
        )
        self._name, self._indices = name, self._pictures()
        file = self._file
        # ImageJ saves a long stack as one directory, with the frames' data in a row.
        may_be_stack = len(file.pages) == 1 and (file.is_imagej or file.is_shaped or file.is_stk)
        self._in_a_row = bool(may_be_stack and file.series[0].is_truncated)
        self._count = len(self._indices)
        if self._in_a_row:
            self._count = file.series[0].size // file.pages[0].size
        if self._count < (file.imagej_metadata or {}).get("images", 1):
            raise ValueError("it ends before its last frame")

    def _pictures(self) -> list[int]:
        file, seen, pictures = self._file, set(), []
        for index, page in enumerate(file.pages):
            if page.offset in seen:
                raise ValueError("its pages form a loop")
            seen.add(page.offset)
            if not (page.keyframe.is_reduced or page.keyframe.is_mask):
                pictures.append(index)
        if not seen:
            raise ValueError("it ends before its first page")
        file.filehandle.seek(file.pages.next_page_offset)
        if any(file.filehandle.read(file.tiff.offsetsize)):
            raise ValueError("it ends before its last page")
        return pictures or [0]

    def __len__(self) -> int:
        return self._count

    def _page(self, number: int) -> Any:
        page = self._file.pages[0 if self._in_a_row else self._indices[number]].aspage()
        kind = _photometric(page)
        is_known = kind in _COLOURS and page.imagedepth == 1
        if not is_known or (_COLOURS[kind] == 1 and page.samplesperpixel > 1 + _has_alpha(page)):
            raise InputError(
                f"{self._name}: holds {page.samplesperpixel * page.imagedepth} channel(s) of kind "
                f"{getattr(kind, 'name', kind)}. Save it as grey or RGB, a channel to a page."
            )
        return page

    def shape(self, page: int) -> tuple[int, ...]:
        stored = self._page(page)
        size = stored.imagelength, stored.imagewidth
        return upright_shape(size, stored.tags.valueof("Orientation"))

    def _marks_of_validity(self, page: Any, samples: Array) -> Iterator[Array]:
        """From alpha, from GDAL's no-data value, and from a mask page that follows."""
        colours = _COLOURS[_photometric(page)]
        if _has_alpha(page):
            yield samples[..., colours] > 0
        if no_data := page.tags.valueof("GDAL_NODATA"):
            yield (samples[..., :colours] != float(no_data.replace(",", "."))).any(axis=2)
        for following in self._file.pages[page.index + 1 : page.index + 2]:
            if following.keyframe.is_mask and following.shape == samples.shape[:2]:
                yield following.asarray() > 0

    def values(self, page: int) -> Array:
        stored, file = self._page(page), self._file
        if self._in_a_row:
            start = stored.dataoffsets[0] + page * stored.nbytes
            data = file.filehandle.read_array(
                file.byteorder + stored.dtype.char, stored.size, start
            )
        else:
            data = stored.asarray()
        # Samples lie along the first axis or the last, and the other has length 1.
        samples = np.moveaxis(data.reshape(stored.shaped)[:, 0], 0, -1)
        samples = samples.reshape(*samples.shape[:2], -1)
        samples = samples.astype(np.uint8) if samples.dtype == bool else samples
        values = _grey_or_rgb(stored, samples)
        if marks := list(self._marks_of_validity(stored, samples)):
            values = np.dstack([values, np.logical_and.reduce(marks)])
        return upright(values, stored.tags.valueof("Orientation"))
