format: 1
scene: inputs/scene.png
reference: inputs/chip.png
bench:
  slm:
    shape: [48, 72]
    bits: 8
  lens: {focal_length: 20 mm}
  camera:
    pitch: 12 um
    shape: [80, 130]
    bits: 8
    full_well: 20000
