# A weight matrix that tolerates ±1 grey level, against sensor noise.
scene: {sample: photograph}
noise: {kind: gaussian, sigma: 20}
levels: 16
method:
  name: weighted
  matrix: band                     # or a CSV file: rows are scene levels, columns reference levels
  tolerance: 1
