# The demonstration: SONG finds a target in a scene too noisy for the eye.
scene: {sample: two-objects}     # brings its own reference, mask, levels and true position
noise:
  kind: substitutive
  snr: 0.13                      # 88% of the pixels are replaced ...
  values: 256                    # ... by values drawn evenly from 0 to 255
method: song
