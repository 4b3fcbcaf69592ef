# Sweep: noise against method, every method on the same noisy scenes.
scene: {sample: two-objects}
noise: {kind: substitutive, snr: 0.57, values: 256}
sweep:
  trials: 20
  over:
    noise.snr: {from: 0.02, to: 5.7, steps: 8, scale: log}
    method: [song, morphological, linear, phase-only]
