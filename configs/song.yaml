# SONG on a photograph, on an ideal bench: the config to start from.
scene: {sample: photograph}      # or a path, relative to this file: frame.tiff
reference:                       # or a path: chip.tiff
  crop: {row: 76, col: 98, height: 64, width: 64}   # of the scene, before noise
noise: {kind: substitutive, probability: 0.5}       # leave out for a clean scene
levels: 8                        # or exact, or {count: 8, range: [0, 256]}
method: song                     # morphological, linear, likelihood, weighted, ...
bench:                           # whatever is left out is ideal
  source: {wavelength: 633 nm, power: 1 mW}
  slm: {pitch: 8 um}
  lens: {focal_length: 120 mm}
seed: 0
