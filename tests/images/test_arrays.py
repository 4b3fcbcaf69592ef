"""Files of arrays: .npy, .npz, .mat, HDF5 and FITS."""

import gzip
import io
import pickle
import struct
import sys
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from astropy.io import fits
from scipy.io import savemat

from jtc_sim import InputError, read_image
from jtc_sim.images.choice import Choice
from jtc_sim.images.reading import ImageFile

RANDOM = np.random.default_rng(0)
FILM = RANDOM.integers(1, 60_000, size=(6, 20, 24)).astype(np.uint16)
FRAME, OTHER = FILM[:2]
RGB = RANDOM.integers(256, size=(20, 24, 3)).astype(np.uint8)
GREY = np.rint(RGB @ [0.299, 0.587, 0.114]).astype(np.uint8)


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def npy(array):
    return written(lambda stream: np.save(stream, array))


def npz(**arrays):
    return written(lambda stream: np.savez_compressed(stream, **arrays))


def mat5(**arrays):
    return written(lambda stream: savemat(stream, arrays))


def mat7(**arrays):
    return written(lambda stream: savemat(stream, arrays, do_compression=True))


def built_hdf5(build, **options):
    stream = io.BytesIO()
    with h5py.File(stream, "w", **options) as file:
        build(file)
    return stream.getvalue()


def hdf5(**arrays):
    return built_hdf5(lambda file: file.update(arrays))


def mat73(**arrays):
    """Laid out as MATLAB does: axes reversed, classes in attributes, cells as references."""

    def put(group, name, value, kind=None):
        if isinstance(value, dict):
            item, kind = group.create_group(name), "struct"
            for field, inner in value.items():
                put(item, field, inner)
        elif isinstance(value, str):
            item, kind = group.create_dataset(name, data=np.full((9, 9), 65, "u2")), "char"
        elif value.dtype.names:
            item, kind = group.create_group(name), "struct"
            for field in value.dtype.names:
                del put(item, field, value[field]).attrs["MATLAB_class"]
        elif value.dtype == object:
            store = group.file.require_group("#refs#")
            cells = [[put(store, str(len(store)), cell).ref] for cell in value]
            item, kind = group.create_dataset(name, data=cells, dtype=h5py.ref_dtype), "cell"
        else:
            kind = {"b": "logical", "f": "double", "c": "double"}.get(value.dtype.kind)
            item = group.create_dataset(
                name, data=value.T.astype("u1") if kind == "logical" else value.T
            )
        item.attrs["MATLAB_class"] = np.bytes_(kind or value.dtype.name)
        return item

    data = built_hdf5(
        lambda file: [put(file, *item) for item in arrays.items()], userblock_size=512
    )
    return b"MATLAB 7.3 MAT-file".ljust(512) + data[512:]


def hdus(*extensions):
    return written(fits.HDUList([fits.PrimaryHDU(), *extensions]).writeto)


def fits_file(**arrays):
    def extension(name, array):
        hdu = fits.ImageHDU(array)
        hdu.header["EXTNAME"] = name
        return hdu

    return hdus(*(extension(*item) for item in arrays.items()))


def read(data, **choice):
    return np.array([page.with_nan() for page in ImageFile(data, "file", Choice(**choice))])


def same(found, expected):
    np.testing.assert_array_equal(found, np.asarray(expected), strict=True)


MATLAB = [mat5, mat7, mat73]
NAMED = [npz, hdf5, fits_file, *MATLAB]


@pytest.mark.parametrize("save", NAMED)
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "f8"])
def test_the_one_image_needs_no_name(save, dtype, tmp_path):
    image = FRAME.astype(dtype)
    data = save(axis=np.arange(24.0), matrix=np.eye(3), img=image)
    (tmp_path / "file").write_bytes(data)
    same(read(data), [image])
    same(read_image(tmp_path / "file"), image)


@pytest.mark.parametrize("save", NAMED)
def test_several_images_are_listed_and_chosen_by_name(save):
    data = save(dark=OTHER[:9], img=FRAME)
    with pytest.raises(InputError, match=r"2 arrays: dark \(9 × 24\), img \(20 × 24\).*--name img"):
        read(data)
    with pytest.raises(InputError, match=r"no array named 'flat'.*dark.*img"):
        read(data, name="flat")
    same(read(data, name="dark"), [OTHER[:9]])


@pytest.mark.parametrize("save", NAMED)
def test_a_file_with_no_image_says_what_it_has(save):
    with pytest.raises(InputError, match=r"holds no image, only axis \(.*24"):
        read(save(axis=np.arange(24.0)))


@pytest.mark.parametrize("save", NAMED)
@pytest.mark.parametrize("kept", [0.02, 0.7])
def test_a_file_cut_short_is_refused(save, kept):
    data = save(img=FILM.T if save in MATLAB else FILM)
    with pytest.raises(InputError, match="file: damaged"):
        read(data[: int(kept * len(data))])


@pytest.mark.parametrize("save", [npz, hdf5, *MATLAB])
def test_logical_colour_and_complex_arrays(save):
    same(read(save(mask=FRAME > 9000)), [(FRAME > 9000).astype(np.uint8)])
    same(read(save(photo=RGB)), [GREY])
    with pytest.raises(InputError, match="real numbers"):
        read(save(field=FRAME * 1j), name="field")


@pytest.mark.parametrize("save", MATLAB)
def test_matlab_stacks_end_in_their_pages(save):
    for count in (2, 4, 6):
        same(read(save(film=np.dstack(FILM[:count]))), FILM[:count])
    same(read(save(film=np.stack([RGB, RGB[::-1]], axis=3))), [GREY, GREY[::-1]])
    with pytest.raises(InputError, match="--axes pages-first"):
        read(save(film=FILM))
    same(read(save(film=FILM), axes="pages-first"), FILM)


@pytest.mark.parametrize("save", MATLAB)
def test_matlab_structs_and_cells(save):
    same(read(save(run={"note": "text", "camera": {"img": FRAME}})), [FRAME])
    cells, records = np.empty(2, object), np.empty(2, [("img", object)])
    cells[0], cells[1] = FRAME, OTHER
    records["img"] = cells
    data = save(run={"img": OTHER, "field": FRAME * 1j}, cells=cells, shots=records)
    for name in ("run.img", "cells{2}", "shots(2).img"):
        same(read(data, name=name), [OTHER])
    with pytest.raises(InputError, match="holds 5 arrays"):
        read(data)


def test_a_matlab_object_beside_the_image_is_passed_over():
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    texts = b"".join(element(1, text) for text in (b"taken", b"MCOS", b"datetime"))
    when = element(14, element(6, struct.pack("<II", 17, 0)) + texts + mat5(id=GREY[:1])[128:])
    data = mat7(img=FRAME)
    same(read(data[:128] + when + data[128:]), [FRAME])


def test_matlabs_doubles_that_it_packed_as_bytes_are_doubles():
    data = bytearray(mat5(img=GREY))
    data[144] = 6  # the class; the type of the data stays uint8
    same(read(bytes(data)), [GREY.astype(float)])


@pytest.mark.parametrize(
    ("shape", "pages"),
    [
        ((5, 128, 128), 5),
        ((3, 40, 60), 3),
        ((128, 128, 128), 128),
        ((1000, 64, 48), 1000),
        ((500, 480, 640), 500),
        ((40, 128, 512), 40),
        ((20, 24, 1), 1),
        ((20, 24, 3), 1),
        ((7, 20, 24, 3), 7),
        ((128, 128, 10), None),
        ((128, 128, 200), None),
        ((480, 640, 300), None),
        ((120, 160, 1000), None),
    ],
)
def test_a_shape_gives_its_page_count_or_a_question(shape, pages):
    data = built_hdf5(lambda file: file.create_dataset("film", shape, "u2"))
    if pages is None:
        with pytest.raises(InputError, match=r"axes: pages-last.*--axes pages-last"):
            len(ImageFile(data, "file"))
        assert len(ImageFile(data, "file", Choice(axes="pages-last"))) == shape[2]
        assert len(ImageFile(data, "file", Choice(axes="pages-first"))) == shape[0]
    else:
        assert len(ImageFile(data, "file")) == pages


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_few_frames_are_not_taken_for_colour_and_opacity(count, dtype):
    film = FILM[:count].astype(dtype)
    with pytest.raises(InputError, match=f"may be {count} frames of 20 × 24"):
        read(npy(np.dstack(film)))
    same(read(npy(np.dstack(film)), axes="pages-last"), film)
    assert read(npy(np.dstack(film)), axes="colour").shape == (1, 20, 24)


@pytest.mark.parametrize(("dtype", "opaque"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_colour_with_opacity_needs_no_setting(dtype, opaque):
    alpha = np.full(GREY.shape, opaque, dtype)
    same(read(npy(np.dstack([GREY, GREY, GREY, alpha]))), [GREY.astype(dtype)])
    alpha[:15], alpha[15] = 0, opaque / 2
    (found,) = read(npy(np.dstack([GREY, GREY, GREY, alpha])))
    np.testing.assert_array_equal(found, np.where(alpha, GREY, np.nan))


def test_three_frames_are_colour_until_told_otherwise(tmp_path):
    np.save(path := tmp_path / "three.npy", np.dstack(FILM[:3]))
    with pytest.raises(InputError, match="axes: pages-last"):
        read_image(path, 1)
    same(read_image(path, 1, axes="pages-last"), OTHER)
    with pytest.raises(InputError, match="axes must be one of"):
        read_image(path, axes="last")
    with pytest.raises(InputError, match="has no named arrays"):
        read_image(path, name="img")


def test_npz_is_never_unpickled(monkeypatch):
    data = npz(img=FRAME, notes=np.full((9, 9), {}))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    same(read(data), [FRAME])
    with pytest.raises(InputError, match="notes does not hold real numbers"):
        read(data, name="notes")


def test_hdf5_paths_links_and_fill_values():
    def build(file):
        file.create_dataset("entry/camera/data", data=FILM, compression="gzip")
        file["entry/camera/data"].attrs["_FillValue"] = [FRAME[0, 0]]
        file["entry/same"] = file["entry/camera/data"]
        file["entry/soft"] = h5py.SoftLink("/entry/camera/data")

    data = built_hdf5(build, userblock_size=1024)
    expected = np.where(FRAME[0, 0] == FILM, np.nan, FILM)
    for name in (None, "/entry/camera/data", "entry/same", "entry/soft"):
        np.testing.assert_array_equal(read(data, name=name), expected)


@pytest.mark.parametrize("way", ["link", "soft link", "virtual", "storage"])
@pytest.mark.parametrize("header", [b"", b"MATLAB 7.3"])
def test_hdf5_reads_no_other_file(way, header, tmp_path):
    (tmp_path / "other.h5").write_bytes(hdf5(img=FRAME))
    FRAME.tofile(tmp_path / "other.raw")
    with h5py.File(path := tmp_path / "file.h5", "w", userblock_size=512) as file:
        if way == "virtual":
            layout = h5py.VirtualLayout(FRAME.shape, "u2")
            layout[:] = h5py.VirtualSource(tmp_path / "other.h5", "img", FRAME.shape)
            file.create_virtual_dataset("img", layout)
        elif way == "storage":
            file.create_dataset("img", FRAME.shape, "u2", external=tmp_path / "other.raw")
        elif way == "link":
            file["img"] = h5py.ExternalLink(tmp_path / "other.h5", "img")
        else:
            file["out"] = h5py.ExternalLink(tmp_path / "other.h5", "/")
            file["img"] = h5py.SoftLink("/out/img")
    with h5py.File(path) as file:
        same(file["img"][:], FRAME)
    path.write_bytes(header + path.read_bytes()[len(header) :])
    for name in (None, "img"):
        with pytest.raises(InputError, match=r"kept in another file|no array named|no image"):
            read_image(path, name=name)


def test_a_missing_hdf5_plugin_is_named():
    def build(file):
        options = {"chunks": (9, 9), "compression": 32008, "allow_unknown_filter": True}
        file.create_dataset("img", (9, 9), "u1", **options).id.write_direct_chunk((0, 0), b"x")

    with pytest.raises(InputError, match="plug-in"):
        read(built_hdf5(build))


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_fits_scaling_blanks_and_cubes(kind):
    same(read(hdus(kind(FILM))), FILM)
    for dtype, blank, value in (("i2", -1, -1), ("i2", 0, 0), ("u2", -32768, 0)):
        hdu = kind(np.where(np.eye(20, 24), value, FRAME // 4 + 1).astype(dtype))
        hdu.header["BLANK"] = blank
        np.testing.assert_array_equal(
            read(hdus(hdu))[0], np.where(np.eye(20, 24), np.nan, hdu.data)
        )
    scaled = kind(GREY * 0.5 + 1000)
    scaled.scale("int16", bscale=0.5, bzero=1000)
    np.testing.assert_array_equal(read(hdus(scaled)), [GREY * 0.5 + 1000])


def test_fits_extensions_spare_axes_and_gzip(tmp_path):
    table = fits.BinTableHDU(np.zeros(9, [("x", "f4")]))
    data = hdus(fits.ImageHDU(FRAME, name="SCI"), table, fits.ImageHDU(OTHER, name="SCI"))
    with pytest.raises(InputError, match=r"1 \(20 × 24\), 3 \(20 × 24\)"):
        read(data)
    (tmp_path / "a.fits.gz").write_bytes(gzip.compress(data))
    same(read_image(tmp_path / "a.fits.gz", name=3), OTHER)
    same(read(written(fits.PrimaryHDU(FILM[None]).writeto)), FILM)
    assert read(fits_file(cube=np.ones((30, 30, 3)))).shape == (30, 30, 3)


def header_only_npz(shape):
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive, archive.open("img.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    return stream.getvalue()


def test_sizes_are_refused_from_headers():
    header = fits.PrimaryHDU(GREY).header
    header["NAXIS1"] = header["NAXIS2"] = 9000
    for data in (
        header_only_npz((9000, 9000)),
        header_only_npz((9000, 9000, 4)),
        built_hdf5(lambda file: file.create_dataset("img", (9000, 9000), "u1")),
        mat5(img=GREY).replace(struct.pack("<ii", 20, 24), struct.pack("<ii", 9000, 9000), 1),
        header.tostring().encode(),
    ):
        with pytest.raises(InputError, match="limit of 64 megapixels"):
            read(data)
    plain = mat5(run={"img": GREY})
    packed = zlib.compress(struct.pack("<II", 14, 2 * 10**9) + plain[136:])
    huge_struct = plain[:128] + struct.pack("<II", 15, len(packed)) + packed
    for data in (header_only_npz((2000, 2000, 2000)), huge_struct):
        with pytest.raises(InputError, match="unpacked whole"):
            read(data)


@pytest.mark.parametrize(
    ("save", "module"), [(hdf5, "h5py"), (mat73, "h5py"), (fits_file, "astropy.io.fits")]
)
def test_a_missing_library_names_its_extra(save, module, monkeypatch):
    data = save(img=FRAME)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r'file: .*pip install "\.\[formats\]"'):
        read(data)
