"""Images from paths, URIs or bytes, through Pillow."""

from __future__ import annotations

import base64
import io
import os
import warnings
from typing import Any

from raysl.core.errors import InputError, RayslWarning
from raysl.io.locations import Location, redact

MOST_PIXELS, MOST_BYTES = 2**27, 2**28
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")  # none runs another program


def open_image(cell: str | bytes | None, side: int, warn: bool = True) -> Any:
    """Upright and in RGB, at least ``side`` pixels wide if the file is. None if it is broken."""
    if not cell:
        return None
    try:
        return _decoded(cell if isinstance(cell, bytes) else _read(Location.of(cell)), side)
    except Exception as error:  # decoders raise whatever their libraries do
        name = f"of {len(cell):,} bytes" if isinstance(cell, bytes) else redact(cell)
        reason = "it is no image" if "cannot identify" in str(error) else redact(error).rstrip(".")
        if warn:
            message = f"The image {name} cannot be read, and counts as missing: {reason}."
            warnings.warn(message, RayslWarning, stacklevel=2)
        return None


def _read(file: Location) -> bytes:
    with file.open_input() as stream:
        if stream.size() > MOST_BYTES:
            raise InputError(f"it is past the limit of {MOST_BYTES:,} bytes")
        return bytes(stream.read())


def _decoded(data: bytes, side: int) -> Any:
    from PIL import Image, ImageOps

    Image.init()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its size, which has a limit of ours
        image: Any = Image.open(io.BytesIO(data), formats=[f for f in FORMATS if f in Image.OPEN])
    if image.width * image.height > MOST_PIXELS:
        raise InputError(f"it is past the limit of {MOST_PIXELS:,} pixels")
    image.draft("RGB", (side, side))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16 bits of grey, which converting would clip
        image = image.convert("I").point(lambda value: value / 257).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def identity(cell: str | bytes | None) -> bytes:
    """Changes when the image does. A local file is not read for it."""
    if isinstance(cell, bytes) or not cell:
        return cell or b""
    try:
        info = Location.of(cell).info()
        return os.fsencode(f"{redact(cell)} {info.size} {info.mtime_ns}")
    except InputError:
        return b""


def thumbnail(image: Any, side: int = 96) -> str | None:
    """A data URI of a small copy."""
    if image is None:
        return None
    scale, file = side / max(image.size), io.BytesIO()
    image.resize([max(1, round(scale * own)) for own in image.size]).save(file, "JPEG")
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
