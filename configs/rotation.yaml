# Rotation-tolerant SONG, from circular harmonics on a complex-valued SLM.
scene: {sample: photograph}
method:
  name: rotation-tolerant
  orders: [1, 2, 3, 4, 5, 6, 7, 8]
bench:
  slm: {modulation: complex}
