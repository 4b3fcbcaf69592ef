# Sweep: the share of benches that work when each is built to the same tolerances.
scene: {sample: photograph, bin: 2}
bench:
  slm: {device: dlp6500, shape: [200, 300]}
  lens: {focal_length: 45 mm}
  camera: {device: imx174, shape: [400, 560]}
sweep:
  trials: 100
  vary:
    bench.camera.rotation: {sigma: 0.15 deg}
    bench.camera.shift: {sigma: 0.1 mm}
    bench.lens.defocus: {between: [-1 mm, 1 mm]}
