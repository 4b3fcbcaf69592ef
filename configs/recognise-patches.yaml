# Recognise: references as large as the scenes, as faces are, each seen from another view.
scenes: {sample: patches}
noise:
  - {kind: view, rotation: [-8 deg, 8 deg], scale: [0.9, 1.1], shift: [-2, 2]}
  - {kind: gain, gain: [0.6, 1.2]}
levels: direction
search: {overlap: 0.9}             # lets a reference move a few pixels
