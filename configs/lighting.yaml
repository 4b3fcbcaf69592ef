# SONG on gradient directions finds the target after the lighting has changed.
scene: {sample: photograph}
noise: {kind: gain, gain: 0.6, offset: 30}
levels: direction                # with 8 grey levels only a third matches, and the run says why
method: song
