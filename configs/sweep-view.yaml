# Sweep: how far the view may turn, with the sub-pixel error, and false alarms with no target.
scene: {sample: photograph}
noise:
  - {kind: view, shift: [-0.5, 0.5], blur: 0.5}
  - {kind: substitutive, probability: 0.3, values: 256}
sweep:
  trials: 20
  over:
    noise.0.rotation: {from: 0 deg, to: 14 deg, steps: 8}
    levels: {grey levels: 8, directions: direction}   # names label the legend
    target: [present, absent]
