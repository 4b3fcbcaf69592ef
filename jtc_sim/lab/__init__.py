"""The live bench in the browser: a front end on `Experiment`, with no physics of its own."""
