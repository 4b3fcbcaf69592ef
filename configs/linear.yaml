# Linear correlation goes for the brightest part of the scene, not for the target.
scene: {sample: photograph}
reference:
  crop: {row: 44, col: 104, height: 40, width: 56}   # the cap's badge
levels: {count: 8, range: [0, 256]}
method: linear                   # change this to song
