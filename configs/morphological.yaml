# Morphological correlation, from thresholded slices.
scene: {sample: two-objects}
noise: {kind: substitutive, snr: 5.7, values: 256}
levels: {count: 8, range: [0, 256]}   # each level is one binary slice, which any SLM can show
method: morphological
