# Linear correlation picks the brighter object, not the right one.
scene: {sample: photograph}
levels: {count: 8, range: [0, 256]}
method: linear                   # change this to song
