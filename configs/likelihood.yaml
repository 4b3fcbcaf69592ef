# Maximum likelihood, with the noise estimated from the scene itself.
scene: {sample: photograph}
noise:
  kind: substitutive
  probability: 0.9
  values: {mean: 40, sigma: 35}    # mostly dark, so a dark match says little
levels: {count: 8, range: [0, 256]}
method:
  name: likelihood
  probability: estimate            # from the best match; auto uses the noise above
  histogram: scene
