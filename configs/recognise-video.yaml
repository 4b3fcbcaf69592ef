# Recognise: follow two targets through forty frames.
scenes: {sample: pan}              # or a video, with reference: {crop: …} from its first frame
noise:
  - {kind: view, shift: [-0.5, 0.5]}
  - {kind: gaussian, sigma: 5}
