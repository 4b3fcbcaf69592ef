"""TIFFs as cameras, ImageJ, numpy and photo editors write them."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from jtc_sim import InputError
from jtc_sim.images.reading import ImageFile, Stack
from jtc_sim.images.writing import write_pages

RANDOM = np.random.default_rng(0)
DEEP = RANDOM.integers(65536, size=(20, 23)).astype(np.uint16)
RGB = RANDOM.integers(256, size=(20, 23, 3)).astype(np.uint8)
FILM = np.array([DEEP + np.uint16(index) for index in range(5)])
LUMINANCE = [0.299, 0.587, 0.114]


def written(values, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, values, **options)
    return stream.getvalue()


def read(data):
    return [picture.with_nan() for picture in ImageFile(data, "frame.tif")]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("byteorder", "<>")
def test_every_number_type_however_it_is_packed(dtype, byteorder):
    values = (DEEP / 7 - 4000 if dtype[0] == "f" else DEEP * np.int64(60001)).astype(dtype)
    for packing in (
        {},
        {"compression": "zlib"},
        {"compression": "lzw", "predictor": dtype != "i8"},
        {"tile": (16, 16), "bigtiff": True},
    ):
        (found,) = read(written(values, byteorder=byteorder, **packing))
        np.testing.assert_array_equal(found, values)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_colour_in_either_arrangement(dtype, planes):
    colour = RGB.astype(dtype) * (1 if dtype == "u1" else 251)
    stored = np.moveaxis(colour, 2, 0) if planes == "separate" else colour
    (found,) = read(written(stored, photometric="rgb", planarconfig=planes))
    assert found.dtype == dtype
    np.testing.assert_allclose(found, colour @ LUMINANCE, atol=0.501)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *[(mode, "tiff_lzw") for mode in ("1", "L", "P", "LA", "RGB", "RGBA", "CMYK")],
        ("1", "group4"),
        ("RGB", "jpeg"),
        ("YCbCr", "jpeg"),
        ("YCbCr", "raw"),
    ],
)
def test_a_photo_editors_files_agree_with_pillow(mode, compression):
    stream, image = io.BytesIO(), Image.fromarray(RGB // 2 + 64).convert(mode)
    image.save(stream, "TIFF", compression=compression)
    (found,) = read(stream.getvalue())
    expected = Image.open(stream) if compression == "jpeg" else image
    np.testing.assert_allclose(found, np.asarray(expected.convert("L")), atol=1)


@pytest.mark.parametrize("values", [DEEP, RGB[..., 0], DEEP > 30000])
def test_white_is_zero_at_every_depth(values):
    (found,) = read(written(~values, photometric="miniswhite"))
    np.testing.assert_array_equal(found, 255 * values if values.dtype == bool else values)


def test_alpha_masks_and_is_divided_out():
    bands = np.array([[[1000, 65535], [400, 13107], [0, 0]]], np.uint16)
    for kind, expected in (("unassalpha", 400), ("assocalpha", 2000)):
        (found,) = read(written(bands, photometric="minisblack", extrasamples=[kind]))
        np.testing.assert_array_equal(found, [[1000, expected, np.nan]])


def test_channels_that_are_no_colour_are_named():
    data = written(RGB, photometric="minisblack", planarconfig="contig")
    with pytest.raises(InputError, match=r"frame\.tif: holds 3 channel"):
        read(data)


STACKS = [
    {"photometric": "minisblack"},
    {"photometric": "minisblack", "compression": "zlib"},
    {"photometric": "minisblack", "truncate": True},
    {"imagej": True},
    {"imagej": True, "truncate": True, "byteorder": ">"},
    {"ome": True, "photometric": "minisblack"},
]


@pytest.mark.parametrize("options", STACKS)
def test_a_stack_has_all_its_frames(options):
    np.testing.assert_array_equal(read(written(FILM, **options)), FILM)


@pytest.mark.parametrize("options", STACKS)
@pytest.mark.parametrize("kept", [0.3, 0.5, 0.7])
def test_a_stack_cut_short_is_refused(options, kept, capsys):
    data = written(FILM, **options)
    with pytest.raises(InputError, match=r"frame\.tif: damaged"):
        read(data[: int(kept * len(data))])
    assert not capsys.readouterr().err


def test_a_thumbnail_is_no_page():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(DEEP[::4, ::4], subfiletype=1)
        writer.write(DEEP)
    np.testing.assert_array_equal(read(stream.getvalue()), [DEEP])


def test_a_film_is_written_and_read_in_one_pass(tmp_path, monkeypatch):
    frames = [(RGB[..., 0], DEEP.T, DEEP)[index % 3] + index for index in range(90)]
    write_pages(tmp_path / "film.tif", iter(frames), len(frames))
    assert Image.open(tmp_path / "film.tif").n_frames == len(frames)
    parsed, parse = [], tifffile.TiffPage.__init__
    monkeypatch.setattr(
        tifffile.TiffPage, "__init__", lambda *given, **keys: parsed.append(parse(*given, **keys))
    )
    for (_, picture), frame in zip(Stack(tmp_path / "film.tif"), frames, strict=True):
        np.testing.assert_array_equal(picture.values, frame, strict=True)
    assert len(frames) <= len(parsed) < 10 * len(frames)


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        ("f4", "-9999"),
        ("f4", "-3.4028234663852886e+38"),
        ("f4", "-99.9"),
        ("f8", "nan"),
        ("i2", "-32768"),
        ("u2", "0"),
    ],
)
def test_the_no_data_value_is_masked(dtype, text):
    values, border = (DEEP // 4 + 1).astype(dtype), np.arange(23) < 5
    values[:, border] = float(text)
    (found,) = read(written(values, extratags=[(42113, "s", 0, text)]))
    np.testing.assert_array_equal(found, np.where(border, np.nan, values))


def test_colour_has_no_data_only_where_every_band_says_so():
    colour = np.array([[[0, 0, 0], [0, 255, 0]]], np.uint8)
    (found,) = read(written(colour, photometric="rgb", extratags=[(42113, "s", 0, "0")]))
    np.testing.assert_array_equal(found, [[np.nan, 150]])


def test_a_mask_page_masks_the_picture_before_it():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(DEEP)
        writer.write(DEEP > 9000, subfiletype=4, photometric="mask")
    np.testing.assert_array_equal(read(stream.getvalue()), [np.where(DEEP > 9000, DEEP, np.nan)])


@pytest.mark.parametrize("scale", [1, 256, 257])
def test_a_colour_map_of_8_or_16_bits(scale):
    table = np.tile(np.arange(255, -1, -1, dtype=np.uint16) * scale, (3, 1))
    (found,) = read(written(RGB[..., 0], photometric="palette", colormap=table))
    np.testing.assert_array_equal(found, 255 - RGB[..., 0], strict=True)


@pytest.mark.parametrize(
    "display",
    [
        {"colormap": RANDOM.integers(65536, size=(3, 256)).astype(np.uint16)},
        {"photometric": "miniswhite"},
    ],
)
def test_imagejs_display_table_leaves_the_values(display):
    film, description = np.moveaxis(RGB, 2, 0)[:2], "ImageJ=1.54f\nimages=2\nslices=2\n"
    data = written(film, description=description, metadata=None, **display)
    np.testing.assert_array_equal(read(data), film, strict=True)
