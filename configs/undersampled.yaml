# A bench that fails: the lens is too short, so the camera cannot resolve the fringes.
# `jtc-sim check` gives the remedy; `jtc-sim run` shows what goes wrong.
scene: {sample: two-objects}
noise: {kind: substitutive, snr: 0.3, values: 256}
bench:
  layout: {tile: whole}            # or the scene would be cut into tiles, if any served
  slm: {device: dlp6500}
  lens: {focal_length: 20 mm}
  camera: {device: imx174}
  second_slm: {device: pluto-2}
