# A fast bench: a DMD shows the binary slices, and a phase panel their summed spectrum.
scene: {sample: two-objects}
noise: {kind: substitutive, snr: 0.3, values: 256}
bench:
  slm: {device: dlp6500}           # any value can be overridden: {device: dlp6500, contrast: 400}
  lens: {focal_length: 120 mm}
  camera: {device: imx174}         # exposure: auto saturates 1% of the pixels
  second_slm: {device: pluto-2}
