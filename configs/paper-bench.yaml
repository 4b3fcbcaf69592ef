# The classic bench: one liquid-crystal SLM shows the slices, then their summed spectrum.
# The SONG paper names no parts, so these are typical ones.
scene: {sample: two-objects}
noise: {kind: substitutive, snr: 0.57, values: 256}
bench:
  source: {wavelength: 633 nm, power: 10 mW}
  slm: {device: lc-2012}
  lens: {focal_length: 400 mm}
  camera: {device: imx174, exposure: auto}
  second_slm: same                 # the same SLM and lens again
