format: 1
scene: inputs/scene.png
reference: inputs/chip.png
bench:
  slm: {response: inputs/curve.csv}
  spectrum: [subtract, binarise]
