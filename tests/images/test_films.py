"""Animations and video, whose frames are pages."""

import io
import sys

import av
import imagecodecs
import numpy as np
import pytest
from PIL import Image

from jtc_sim import InputError
from jtc_sim.images.reading import ImageFile
from jtc_sim.schema import limits

RANDOM = np.random.default_rng(0)
DEEP = RANDOM.integers(65536, size=(4, 18, 26)).astype(np.uint16)
# Only a patch changes, so writers store later frames as differences.
FILM = np.repeat((DEEP[:1] >> 9).astype(np.uint8), 4, axis=0)
FILM[:, 4:9, 5:12] = DEEP[:, 4:9, 5:12] >> 9
RAMPS = np.array([np.tile(np.linspace(0, 255 - 9 * n, 64), (32, 1)) for n in range(14)], np.uint8)


def animation(frames, kind, **options):
    stream, (first, *rest) = io.BytesIO(), map(Image.fromarray, frames)
    first.save(stream, kind, save_all=True, append_images=rest, lossless=True, **options)
    return stream.getvalue()


def video(frames, container, codec, pixels, given="gray", title=""):
    stream = io.BytesIO()
    with av.open(stream, "w", format=container) as file:
        track = file.add_stream(codec, rate=10)
        coder, file.metadata["title"], track.metadata["title"] = track.codec_context, title, title
        coder.height, coder.width, coder.pix_fmt = *frames.shape[1:3], pixels
        for frame in frames:
            file.mux(track.encode(av.VideoFrame.from_ndarray(frame, given)))
        file.mux(track.encode())
    return stream.getvalue()


def read(data):
    return np.array([picture.with_nan() for picture in ImageFile(data, "film")])


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP"])
def test_an_animation_has_all_its_frames(kind):
    np.testing.assert_array_equal(read(animation(FILM[:1], kind)), FILM[:1], strict=True)
    data = animation(FILM, kind)
    np.testing.assert_array_equal(read(data), FILM, strict=True)
    np.testing.assert_array_equal(ImageFile(data, "film").page(2).values, FILM[2])
    with pytest.raises(InputError, match="has 4 page"):
        ImageFile(data, "film").page()


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP"])
def test_transparent_pixels_of_an_animation_are_masked(kind):
    alpha = np.broadcast_to(np.where(np.arange(26) < 3, 0, 255).astype(np.uint8), FILM.shape)
    if kind == "GIF":
        found = read(animation(FILM | ~alpha, kind, transparency=255, optimize=False))
    else:
        found = read(animation(np.stack([FILM, FILM, FILM, alpha], axis=3), kind))
    np.testing.assert_array_equal(found, np.where(alpha, FILM, np.nan))


def test_animated_png_keeps_16_bits_and_skips_its_poster():
    for frames in (DEEP, np.stack([DEEP] * 3, axis=3)):
        np.testing.assert_array_equal(read(imagecodecs.apng_encode(frames)), DEEP, strict=True)
    np.testing.assert_array_equal(read(animation(FILM, "PNG", default_image=True)), FILM[1:])


@pytest.mark.parametrize(
    ("frames", "container", "codec", "pixels", "given"),
    [
        (FILM, "avi", "rawvideo", "gray", "gray"),
        (FILM, "matroska", "ffv1", "gray", "gray"),
        (FILM, "mov", "png", "rgb24", "gray"),
        (DEEP, "matroska", "ffv1", "gray16le", "gray16le"),
        (DEEP, "mov", "png", "gray16be", "gray16le"),
        (DEEP >> 4, "avi", "ffv1", "gray12le", "gray12le"),
    ],
)
def test_lossless_video_keeps_its_values(frames, container, codec, pixels, given):
    data = video(frames, container, codec, pixels, given)
    np.testing.assert_array_equal(read(data), frames, strict=True)


@pytest.mark.parametrize(
    ("container", "codec", "pixels"),
    [
        ("mp4", "libx264", "yuv420p"),
        ("avi", "mjpeg", "yuvj420p"),
        ("webm", "libvpx-vp9", "yuv420p"),
    ],
)
def test_lossy_video_has_its_frames_in_order_from_black_to_white(container, codec, pixels):
    data = video(np.stack([RAMPS] * 3, axis=3), container, codec, pixels, "rgb24")
    found = read(data)
    # Neighbouring frames differ by 4.5 on average, and the wrong range of values by 8.
    assert np.abs(found - RAMPS.astype(float)).mean(axis=(1, 2)).max() < 2.2
    np.testing.assert_array_equal(ImageFile(data, "film").page(9).values, found[9])


def test_full_range_video_is_not_stretched():
    planes = np.concatenate([RAMPS, np.full((14, 16, 64), 128, np.uint8)], axis=1)
    stream = io.BytesIO()
    with av.open(stream, "w", format="matroska") as file:
        track = file.add_stream("ffv1", rate=10)
        coder = track.codec_context
        coder.height, coder.width, coder.pix_fmt, coder.color_range = 32, 64, "yuv420p", 2
        for frame in planes:
            file.mux(track.encode(av.VideoFrame.from_ndarray(frame, "yuv420p")))
        file.mux(track.encode())
    np.testing.assert_array_equal(read(stream.getvalue()), RAMPS)


def test_a_title_in_another_encoding_does_no_harm():
    data = video(FILM, "avi", "ffv1", "gray", title="10 ?m")
    assert data.count(b"10 ?m") == 2
    np.testing.assert_array_equal(read(data.replace(b"10 ?m", "10 µm".encode("latin-1"))), FILM)


def test_an_unknown_codec_is_named_as_the_cause():
    with pytest.raises(InputError, match="its codec is not known"):
        read(video(FILM, "avi", "ffv1", "gray").replace(b"FFV1", b"ZZZZ"))


def test_a_phone_held_upright_is_turned():
    data = bytearray(video(FILM, "mov", "png", "gray"))
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = (np.array([0, 1, 0, -1, 0]) << 16).astype(">i4").tobytes()
    np.testing.assert_array_equal(read(bytes(data)), np.rot90(FILM, -1, axes=(1, 2)))
    assert ImageFile(bytes(data), "film").shape(0) == (26, 18)


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "film.avi").write_bytes(video(FILM, "avi", "ffv1", "gray"))
    playlist = b"ffconcat version 1.0\nfile film.avi\n"
    with pytest.raises(InputError, match="damaged, or of a format that is not read"):
        read(playlist)
    monkeypatch.setattr("jtc_sim.images.formats.is_video", lambda start: True)
    with pytest.raises(InputError, match="damaged, or of a format that is not read"):
        read(playlist)


@pytest.mark.parametrize(
    "data",
    [video(FILM, "mov", "png", "gray")]
    + [video(FILM, kind, "ffv1", "gray") for kind in ("avi", "matroska")]
    + [animation(FILM, kind) for kind in ("PNG", "GIF", "WEBP")],
    ids=["mov", "avi", "mkv", "png", "gif", "webp"],
)
def test_a_film_that_is_too_large_or_cut_short(data, monkeypatch, capfd):
    if b"matroska" in data:  # made to survive a recording that breaks off
        np.testing.assert_array_equal(read(data[:-150]), FILM[:3])
    else:
        with pytest.raises(InputError, match="film: damaged"):
            read(data[:-700] if len(data) > 2000 else data[:-150])
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 400)
    with pytest.raises(InputError, match="18 × 26 pixels is past the limit"):
        read(data)
    assert not capfd.readouterr().err


def test_video_names_its_extra(monkeypatch):
    data = video(FILM, "avi", "ffv1", "gray")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match="film: video needs the 'formats' extra"):
        read(data)
