"""Following a page of the manual, in the current folder."""

import re
import shlex
from pathlib import Path

import numpy as np
from PIL import Image

from jtc_sim import Experiment, thermal_scene


def blocks(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def follow(page, run):
    """`run` gets each command's words, and the exit status that its comment gives."""
    frame = thermal_scene(shape=(200, 260), position=(90, 120)).frame
    Image.fromarray(frame).save("frame.tiff")
    Image.fromarray(np.ascontiguousarray(frame[80:140, 110:234])).save("chip.tiff")
    namespace = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, namespace)
        elif language == "yaml":  # one that starts with a comment such as "# a.yaml" is that file
            name = re.match(r"# (\S+\.yaml)", text)
            Path(name[1] if name else "block.yaml").write_text(text, "utf-8")
            if not name:
                assert Experiment.from_yaml("block.yaml").check().rules
        else:
            for line in text.replace("\\\n", "").splitlines():
                if re.match(r"jtc-sim (?!lab)", line):  # the lab never returns
                    run(shlex.split(line, comments=True)[1:], int("status 1" in line))
