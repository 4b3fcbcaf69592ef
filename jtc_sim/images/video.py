"""A video's frames as pages, decoded by FFmpeg through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

import numpy as np

from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import import_extra

# FFmpeg's own detection also accepts playlists, which name other files and URLs.
_ONE_FILE_ONLY = {"format_whitelist": "mov,avi,matroska", "protocol_whitelist": "none"}
_QUICKTIME_ATOMS = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_STILL_BRANDS = (b"heic", b"heix", b"mif1", b"avif", b"crx ")  # FFmpeg would give a single tile


def is_video(start: bytes) -> bool:
    is_quicktime = start[4:8] in _QUICKTIME_ATOMS and start[8:12] not in _STILL_BRANDS
    return is_quicktime or start[8:12] == b"AVI " or start.startswith(b"\x1a\x45\xdf\xa3")


def _values(frame: Any) -> Array:
    kind = frame.format
    is_deep = kind.components[0].bits > 8
    if kind.name.startswith("gray") and is_deep:  # converting would stretch 12 bits to 16
        plane = frame.planes[0]
        words = np.frombuffer(plane, ">u2" if kind.is_big_endian else "<u2")
        return words.reshape(frame.height, -1)[:, : frame.width]
    if kind.has_palette or any(part.is_alpha for part in kind.components):
        return np.asarray(frame.to_ndarray(format="rgba64le" if is_deep else "rgba"))
    if kind.is_rgb:
        return np.asarray(frame.to_ndarray(format="rgb48le" if is_deep else "rgb24"))
    return np.asarray(frame.to_ndarray(format="gray16le" if is_deep else "gray"))


class VideoPages:
    """Frames are decoded in order, since seeking by time does not land on a known frame."""

    def __init__(self, stream: BinaryIO, file: str, closing: ExitStack) -> None:
        self._av = import_extra("av", "formats", f"{file}: video")
        self._stream, self._file, self._closing = stream, file, closing
        container, video = self._opened(codec_whitelist="none")  # or opening would decode a frame
        limits.require_image_size(file, (video.codec_context.height, video.codec_context.width))
        packets = container.demux(video)
        self._count = sum(packet.size > 0 and not packet.is_discard for packet in packets)
        self._frames: Iterator[Any] = iter(())
        self._frame: Any = None
        self._at = self._count

    def _opened(self, **options: str) -> tuple[Any, Any]:
        self._stream.seek(0)
        # Against a header that understates. FFmpeg counts its own padding, hence the margin.
        most = {"max_pixels": str(2 * limits.IMAGE_PIXELS)}
        container = self._av.open(
            self._stream, "r", options=most, container_options=_ONE_FILE_ONLY | options
        )
        self._closing.enter_context(container)
        if not container.streams.video:
            raise ValueError("it has no video track")
        video = container.streams.video[0]
        if video.codec_context is None:
            raise ValueError("its codec is not known")
        video.codec_context.options = most
        return container, video

    def __len__(self) -> int:
        return self._count

    def _decoded(self, page: int) -> Any:
        if page < self._at:
            container, video = self._opened()
            self._frames, self._at = container.decode(video), -1
        while self._at < page:
            self._frame, self._at = next(self._frames, None), self._at + 1
            if self._frame is None or self._frame.is_corrupt:
                raise ValueError(f"frame {self._at} cannot be decoded")
        return self._frame

    def shape(self, page: int) -> tuple[int, ...]:
        frame = self._decoded(page)
        return (frame.height, frame.width)[:: -1 if round(frame.rotation / 90) % 2 else 1]

    def seconds(self, page: int) -> float | None:
        time: float | None = self._decoded(page).time
        return time

    def values(self, page: int) -> Array:
        frame = self._decoded(page)
        return np.rot90(_values(frame), round(frame.rotation / 90)).copy()
