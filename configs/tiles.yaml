# A scene that is larger than the SLM is shown in overlapping tiles, and stitched.
scene: {sample: photograph}        # it also takes crop and bin
bench:
  slm: {shape: [240, 400]}
