# Recognise: ten digits against forty noisy labels, with a ROC curve and a confusion matrix.
scenes: {sample: digits}           # or a folder, a pattern such as frames/*.png, a stack or a video
# references: chips/               # a sample brings its own references and truth
# truth: truth.csv                 # scene,reference,row,col
noise: {kind: substitutive, probability: 0.6, values: 256}
