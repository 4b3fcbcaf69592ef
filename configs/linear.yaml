# Linear correlation goes for the brightest part of the scene, not for the target.
scene: {sample: photograph}
reference:
  crop: {row: 232, col: 160, height: 32, width: 60}   # the medal ribbons
levels: {count: 8, range: [0, 256]}
method: linear                   # change this to song
