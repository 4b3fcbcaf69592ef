# A binary JTC: the spectrum is binarised, so a DMD can show it too.
scene: {sample: two-objects}
noise: {kind: substitutive, snr: 0.57, values: 256}
bench:
  slm: {device: dlp6500}
  lens: {focal_length: 120 mm}
  camera: {device: imx174}
  spectrum:
    - {kind: binarise, threshold: local-mean, window: 9}
  second_slm: same
