"""The ``preprocess`` setting that names text and image columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sklearn.base import BaseEstimator

Columns = str | int | Sequence[str | int]


@dataclass(eq=False, repr=False, kw_only=True)
class Features(BaseEstimator):
    """The usual preprocessing, with text and images named. Pass it as ``preprocess``.

    Parameters
    ----------
    text : list of str, optional
        Columns of free text. Such columns are also recognised without it.
    image : list of str, optional
        Columns of paths, URIs or encoded bytes of images.
    image_shape : (height, width) or (height, width, 3), optional
        The numeric columns are the pixels of an image, row by row.
    embed : str, optional
        A pretrained model for the text or the images, by its hub name or folder. It needs the
        ``embed`` extra. Nothing is downloaded without it.

    Examples
    --------
    >>> from raysl import EMClassifier
    >>> X = {"note": ["purr meow", "bark fetch", "meow hiss", "bark growl"]}
    >>> model = EMClassifier(preprocess=Features(text=["note"])).fit(X, ["cat", "dog", None, None])
    >>> model.predict({"note": ["a loud growl"]}).tolist()
    ['dog']
    """

    text: Columns | None = None
    image: Columns | None = None
    image_shape: Sequence[int] | None = None
    embed: str | None = None
