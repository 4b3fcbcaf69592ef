# Sweep: the focal length across the aliasing limit, which `jtc-sim check` puts at 68 mm.
scene: {sample: two-objects}
noise: {kind: substitutive, snr: 0.13, values: 256}
bench:
  layout: {separation: [0, 328]}   # held fixed, so that only the lens changes
  camera: {device: imx174, shape: [600, 1000]}
sweep:
  trials: 4
  over:
    bench.lens.focal_length: {from: 15 mm, to: 90 mm, steps: 16}
