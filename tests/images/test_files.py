"""Image files as people save them."""

import io
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from jtc_sim import Experiment, InputError, correlate, read_image, sweep
from jtc_sim.images.reading import ImageFile, Stack

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(256, size=(12, 14)).astype(np.uint8)
DEEP = RANDOM.integers(65536, size=(12, 14)).astype(np.uint16)


def png(width, height, depth, colour_type, rows=()):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + body + chunk(b"IEND", b"")


def tiff(shape, bits, data, samples=1, sample_format=1, order="<"):
    tags = {
        256: shape[1],
        257: shape[0],
        258: bits,
        259: 1,
        262: 2 if samples == 3 else 1,
        273: 8,
        277: samples,
        278: shape[0],
        279: len(data),
        339: sample_format,
    }
    entries = b"".join(
        struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items()
    )
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    return start + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


@pytest.fixture
def read(tmp_path):
    def read_bytes(data, name="image"):
        (tmp_path / name).write_bytes(data)
        return read_image(tmp_path / name)

    return read_bytes


def saved(image, kind, **options):
    stream = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        stream, kind, **options
    )
    return stream.getvalue()


@pytest.mark.parametrize(
    ("values", "kind", "options"),
    [
        *[(GREY, kind, {}) for kind in ("PNG", "TIFF", "BMP", "PPM")],
        *[(DEEP, kind, {}) for kind in ("PNG", "TIFF", "PPM")],
        (DEEP, "TIFF", {"compression": "tiff_lzw"}),
        (DEEP.astype(np.float32) / 7 - 100, "TIFF", {}),
        (DEEP.astype(np.int32) * -999, "TIFF", {}),
    ],
)
def test_full_depth(read, values, kind, options):
    found = read(saved(values, kind, **options))
    np.testing.assert_array_equal(found, values)
    assert found.dtype == values.dtype


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<i2", ">i2", "<u4", "i1", ">f4"])
def test_tiff_byte_orders_and_signs(read, dtype):
    values = (DEEP.astype(np.int64) * 60001).astype(dtype)
    order, sample_format = ">" if dtype[0] == ">" else "<", "uif".index(values.dtype.kind) + 1
    np.testing.assert_array_equal(
        read(tiff(values.shape, 8 * values.itemsize, values.tobytes(), 1, sample_format, order)),
        values,
    )


def test_packed_12_bit_tiff_and_12_bit_pgm_keep_their_values(read):
    values = DEEP >> 4
    packed = np.packbits((values[..., None] >> np.arange(11, -1, -1)) & 1).tobytes()
    np.testing.assert_array_equal(read(tiff(values.shape, 12, packed)), values)
    np.testing.assert_array_equal(read(b"P5 14 12 4095\n" + values.astype(">u2").tobytes()), values)
    np.testing.assert_array_equal(read(b"P2 3 1 15\n0 7 15\n"), [[0, 7, 15]])


def test_16_bit_colour_keeps_its_depth(read):
    colour = RANDOM.integers(65536, size=(5, 6, 3)).astype(">u2")
    expected = np.rint(colour @ [0.299, 0.587, 0.114])
    np.testing.assert_array_equal(
        read(png(6, 5, 16, 2, [row.tobytes() for row in colour])), expected
    )
    for order in "<>":
        np.testing.assert_array_equal(
            read(tiff((5, 6), 16, colour.astype(f"{order}u2").tobytes(), 3, order=order)), expected
        )


def test_16_bit_grey_with_alpha_keeps_its_depth(read):
    data = png(2, 1, 16, 4, [bytes([1, 2, 0, 1, 3, 4, 0, 0])])
    np.testing.assert_array_equal(read(data), [[258, np.nan]])


def test_a_depth_that_would_be_lost_is_refused(read):
    with pytest.raises(InputError, match="8 bits only"):
        read(b"P6 1 1 65535\n" + bytes(range(6)))


def test_palette_colour_and_low_depths(read):
    image = Image.fromarray(GREY).convert("P")
    image.putpalette([level for index in range(256) for level in (255 - index,) * 3])
    np.testing.assert_array_equal(read(saved(image, "PNG")), 255 - GREY)
    np.testing.assert_array_equal(
        read(saved(np.array([[[255, 0, 0], [0, 255, 0]]], np.uint8), "PNG")), [[76, 150]]
    )
    np.testing.assert_array_equal(read(saved(GREY > 100, "PNG")), 255 * (GREY > 100))
    np.testing.assert_array_equal(read(png(2, 1, 4, 0, [b"\x1f"])), [[17, 255]])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_exif_orientation_is_applied_once(read, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    ramp = np.add.outer(np.arange(16), 8 * np.arange(24)).astype(np.uint8)
    np.testing.assert_allclose(
        read(
            saved(ramp, kind, exif=exif, quality=98)
            if kind == "JPEG"
            else saved(ramp, kind, exif=exif)
        ),
        np.rot90(ramp, -1),
        atol=3,
    )


def test_a_phone_photo_with_a_preview_is_one_image(read):
    colour = Image.fromarray(GREY).convert("RGB")
    assert (
        read(saved(colour, "MPO", save_all=True, append_images=[colour.resize((7, 6))])).shape
        == GREY.shape
    )


def test_transparent_pixels_are_masked(read, tmp_path):
    alpha = np.where(np.eye(12, 14), 0, 255).astype(np.uint8)
    for bands in ([GREY, alpha], [GREY, GREY, GREY, alpha]):
        np.testing.assert_array_equal(
            read(saved(np.dstack(bands), "PNG"), "chip.png"), np.where(alpha, GREY, np.nan)
        )
    assert correlate(GREY, tmp_path / "chip.png").peak.value == pytest.approx(12 * 14 - 12)
    for values in (GREY, DEEP):
        np.testing.assert_array_equal(
            np.isnan(read(saved(values, "PNG", transparency=int(values[0, 0])))),
            values == values[0, 0],
        )


def test_a_page_is_chosen_or_asked_for(tmp_path):
    path = tmp_path / "Stack É.TIF"
    path.write_bytes(
        saved(DEEP, "TIFF", save_all=True, append_images=[Image.fromarray(DEEP[::-1])])
    )
    np.testing.assert_array_equal(read_image(path, 1), DEEP[::-1])
    with pytest.raises(InputError, match=r"2 page.*reference\.page=0"):
        correlate(DEEP, path)
    assert correlate({"file": path, "page": 1}, DEEP[::-1][2:8, 3:9]).peak.col == 3


def test_npy_in_any_order_and_never_a_pickle(read):
    def npy(array):
        stream = io.BytesIO()
        np.save(stream, array, allow_pickle=True)
        return stream.getvalue()

    np.testing.assert_array_equal(read(npy(np.asfortranarray(DEEP.astype(">u2")))), DEEP)
    for array in (np.array([[{}]]), np.arange(4), np.eye(2) * 1j):
        with pytest.raises(InputError):
            read(npy(array))


@pytest.mark.parametrize(
    "data",
    [b"", b"hello", saved(DEEP, "PNG")[:150], saved(DEEP, "TIFF")[:200], b"\x93NUMPY\x01\x00junk"],
)
def test_broken_files_name_themselves(read, data):
    with pytest.raises(InputError, match=r"broken\.png: damaged"):
        read(data, "broken.png")


@pytest.mark.parametrize("side", [9000, 100_000])
def test_a_huge_image_is_refused_from_its_header(read, side):
    with pytest.raises(InputError, match="limit of 64 megapixels"):
        read(png(side, side, 8, 0))


def refused_unread(action, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            action()
        return tracemalloc.get_traced_memory()[1] < 7900**2  # one of these images at 8 bits
    finally:
        tracemalloc.stop()


def test_a_huge_file_or_array_is_refused_before_it_is_read_or_copied(tmp_path):
    path, shape = tmp_path / "huge.npy", (9000, 9000)
    np.lib.format.open_memmap(path, "w+", np.uint8, shape)
    for action in (
        lambda: read_image(path),
        lambda: correlate(path, GREY),
        lambda: correlate(GREY, path),
        lambda: correlate(GREY, {"file": GREY, "mask": path}),
        lambda: correlate(np.broadcast_to(np.uint8(1), shape), GREY),
        lambda: sweep(Experiment(scene=path, reference=GREY, sweep={}), tmp_path / "out"),
    ):
        assert refused_unread(action, "limit of 64 megapixels")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reference": {"crop": {"row": 0, "col": 0, "height": 3900, "width": 3900}}}, "16 GB"),
        ({"reference": GREY, "bench": {"layout": {"separation": [0, 60_000]}}}, "16 GB"),
        ({"reference": np.eye(300), "search": {"overlap": 0.5}}, "64 megapixels"),
    ],
)
def test_a_run_past_the_limits_is_refused_from_the_headers(tmp_path, keys, message):
    path = tmp_path / "header only.png"
    path.write_bytes(png(7900, 7900, 8, 0))
    assert refused_unread(lambda: correlate(path, **keys), message)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_agrees_with_pillow_and_with_the_header(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(GREY, kind, exif=exif)
    expected, file = ImageOps.exif_transpose(Image.open(io.BytesIO(data))), ImageFile(data, kind)
    np.testing.assert_array_equal(file.page().values, expected)
    assert file.shape() == expected.size[::-1]


def test_a_read_image_is_the_users_to_change(tmp_path):
    np.save(tmp_path / "stack.npy", np.asfortranarray([DEEP, DEEP[::-1]]))
    Image.fromarray(DEEP[::-1]).save(tmp_path / "frame.png")
    for source in ((tmp_path / "stack.npy", 1), (tmp_path / "frame.png",)):
        read_image(*source)[:] = 0
        np.testing.assert_array_equal(read_image(*source), DEEP[::-1])


def test_a_folder_is_read_in_natural_order_with_distinct_names(tmp_path):
    for name in ("f10.png", "f2.PNG", "f2.bmp", "._f1.png", "notes.txt"):
        (tmp_path / name).write_bytes(saved(GREY, "PNG"))
    assert Stack(tmp_path).names == ["f2.bmp", "f2.PNG", "f10"]
