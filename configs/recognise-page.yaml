# Recognise: read a page of 200 digits, with 30% of its pixels substituted.
scenes: {sample: digit-page}
noise: {kind: substitutive, probability: 0.3, values: 256}
