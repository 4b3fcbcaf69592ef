# Sweep: how far the camera may be out of focus, for two lenses.
scene: {sample: two-objects}
noise: {kind: substitutive, snr: 0.3, values: 256}
sweep:
  trials: 5
  over:
    bench.lens.defocus: {from: 0 mm, to: 20 mm, steps: 11}
    bench.lens.focal_length: [120 mm, 200 mm]
