# From two raw 16-bit thermal frames to a located vessel, through glare and a gain change.
scene: {sample: thermal}           # yours: {file: today.tiff}
reference:
  sample: thermal                  # yours: file: yesterday.tiff
  segment: true                    # the largest anomaly in that frame is the target
levels:
  count: 8
  range: per-frame                 # each frame by its own median and spread
  alpha: 10                        # wide enough to resolve the vessel's own detail
method: song
