"""From an image file's bytes to upright pixels in RGB, with little memory beside the decoder's."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.data.features.fences import NO_DATA

MOST_PIXELS = 2**27
MOST_SIDE = 2**16  # decoders keep several rows, and a pointer to each
DECODER_BYTES = 6 * MOST_PIXELS
KEPT_PIXELS = 2**22  # a larger image is reduced before anything copies it
MOST_ASPECT = 100
TILE = 1024
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")  # none runs another program
WHITES = (1, 255, 4095, 65535)  # a shared range keeps a dark image darker than a bright one
FEWEST_GREYS = 8
_ORIENTATION, _BITS, _SAMPLE_FORMAT = 274, 258, 339
_WIDTH, _HEIGHT, _COLORS, _SAMPLES, _STRIP_ROWS = 256, 257, 262, 277, 278
_TILE_WIDTH, _TILE_ROWS, _YCBCR = 322, 323, 6

Box = tuple[int, int, int, int]


def decode(data: bytes, side: int) -> Any:
    """At least ``side`` pixels wide if the file is. Raises whatever its decoder does."""
    from PIL import Image, ImageOps

    Image.init()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # warnings about size, which raysl limits itself
        image: Any = Image.open(io.BytesIO(data), formats=[f for f in FORMATS if f in Image.OPEN])
        _check_size(image)
        image.draft("RGB", (side, side))
        image.load()
    factor = math.ceil(math.sqrt(image.width * image.height / KEPT_PIXELS))
    across, down = (max(1, min(factor, length // side)) for length in image.size)
    span = _span(image) if image.mode[0] in "IF" or _declared_type(image) else None
    small = Image.new("RGB", (-(-image.width // across), -(-image.height // down)))
    for box in _tiles(image, across, down):
        tile = _in_rgb(image, box, span).reduce((across, down))
        small.paste(tile, (box[0] // across, box[1] // down))
    small.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
    ImageOps.exif_transpose(small, in_place=True)
    return small


def _check_size(image: Any) -> None:
    if image.width * image.height > MOST_PIXELS:
        raise ValueError(f"it is past the limit of {MOST_PIXELS:,} pixels")
    if max(image.size) > MOST_SIDE:
        raise ValueError(f"a side is past the limit of {MOST_SIDE:,} pixels")
    if (needed := _decoder_bytes(image)) > DECODER_BYTES:
        raise ValueError(
            f"as {image.format} it takes {needed >> 20:,} MiB to decode, past the limit of "
            f"{DECODER_BYTES >> 20} MiB. Save it smaller, or as PNG"
        )


def _decoder_bytes(image: Any) -> int:
    """The pixels, and the copies that the format's decoder holds beside them."""
    pixels: int = image.width * image.height
    bands, tags = len(image.getbands()), getattr(image, "tag_v2", {})
    if image.format in ("JPEG", "MPO"):  # the coefficients, if it has several scans
        return 2 * bands * pixels
    if image.format in ("WEBP", "AVIF"):
        return 16 * pixels
    if image.format == "PPM" and image.tile[0][0] != "raw":
        return 12 * pixels
    size = pixels * (1 if image.mode in ("1", "L", "P") else 4)
    if image.format != "TIFF":
        return size
    # A packed strip or tile is unpacked whole, and turning the image upright copies it.
    width, height = tags[_WIDTH], tags[_HEIGHT]
    rows = tags.get(_TILE_ROWS) or min(tags.get(_STRIP_ROWS) or height, height)
    depth = max(tags.get(_BITS, (1,))) * tags.get(_SAMPLES, 1) / 8
    depth = max(depth, 4) if tags.get(_COLORS) == _YCBCR else depth
    block = rows * (tags.get(_TILE_WIDTH) or width) * depth if image.use_load_libtiff else 0
    return size + max(int(block), size if tags.get(_ORIENTATION, 1) != 1 else 0)


def without_long_ends(image: Any) -> Any:
    """A pretrained model enlarges the short side, which would make a thin image enormous."""
    width, height = (min(length, MOST_ASPECT * min(image.size)) for length in image.size)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height)) if left or top else image


def _tiles(image: Any, across: int = 1, down: int = 1) -> Iterator[Box]:
    width, height = TILE - TILE % across, TILE - TILE % down
    for top in range(0, image.height, height):
        for left in range(0, image.width, width):
            yield left, top, min(left + width, image.width), min(top + height, image.height)


def _in_rgb(image: Any, box: Box, span: tuple[float, float] | None) -> Any:
    from PIL import Image

    if span:  # converting would clip
        low, high = span
        grey = (_values(image, box).clip(low, high) - low) * 255 / (high - low)
        return Image.fromarray(np.nan_to_num(grey).astype(np.uint8)).convert("RGB")
    tile = image.crop(box)
    if image.has_transparency_data:
        tile = Image.alpha_composite(Image.new("RGBA", tile.size, "white"), tile.convert("RGBA"))
    return tile.convert("RGB")


def _declared_type(image: Any) -> Any:
    """Pillow gives a TIFF's signed bytes and unsigned 32-bit values the opposite sign."""
    tags = getattr(image, "tag_v2", {})
    kind: Any = image.mode, tags.get(_BITS), tags.get(_SAMPLE_FORMAT, (1,))
    return {("L", (8,), (2,)): np.int8, ("I", (32,), (1,)): np.uint32}.get(kind)


def _values(image: Any, box: Box) -> NDArray[np.float64]:
    values = np.asarray(image.crop(box))
    return values.view(_declared_type(image) or values.dtype).astype(np.float64)


def _span(image: Any) -> tuple[float, float]:
    """The values of black and white: a usual range, unless that would clip or blank the image."""
    low, high = math.inf, -math.inf
    for box in _tiles(image):
        values = _values(image, box)
        known = values[np.abs(values) < NO_DATA]
        low, high = known.min(initial=low), known.max(initial=high)
    for white in WHITES:
        black = 0 if low >= 0 else -white
        if black <= low and high <= white:
            if low >= high or (high - low) * 255 >= FEWEST_GREYS * (white - black):
                return black, white
            break
    return (low, high) if low < high else (min(low, 0), max(high, 0))
