format: 1
scene: inputs/scene.png
reference: inputs/chip.png
bench:
  slm: {response: inputs/curve.csv}
  camera: {pitch: 60 um}
sweep:
  trials: 2
  over:
    bench.camera.rotation: [0 deg, 15 deg]
    true_position:
    - null
    - [9, 6]
