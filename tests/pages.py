"""Pages of printed digits, in matplotlib's fonts."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from jtc_sim import Experiment


def printed(font, points, characters="0123456789"):
    face = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf", f"{font}.ttf"), points)
    height, width, glyphs = round(1.15 * points), round(0.8 * points), {}
    for character in characters:
        image = Image.new("L", (width, height))
        ImageDraw.Draw(image).text((width / 2, height / 2), character, 255, face, anchor="mm")
        glyphs[character] = np.array(image)
    return glyphs


def page_of_200(font="DejaVuSans", points=22, seed=0, characters="0123456789", **keys):
    """Ten digits as references, against a page of `characters` that is 30% substituted."""
    glyphs, digits = printed(font, points, characters), printed(font, points)
    text = np.random.default_rng(seed).choice(list(glyphs), (10, 20))
    page = np.pad(np.block([[glyphs[character] for character in line] for line in text]), 4)
    height, width = digits["0"].shape
    truth = [
        ("page", character, 4 + row * height, 4 + col * width)
        for (row, col), character in np.ndenumerate(text)
        if character in digits
    ]
    return Experiment(
        scenes={"file": page, "label": "page"},
        references=[{"file": glyph, "label": digit} for digit, glyph in digits.items()],
        truth=pd.DataFrame(truth, columns=["scene", "reference", "row", "col"]),
        noise={"kind": "substitutive", "probability": 0.3, "values": 256},
        seed=seed,
        **keys,
    )
