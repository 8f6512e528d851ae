"""Run by an old Python: MODEL INPUTS.npz OUTPUTS.npz."""

import sys

import numpy as np
import onnxruntime

if __name__ == "__main__":
    model, given, results = sys.argv[1:]
    session = onnxruntime.InferenceSession(model)
    arrays = session.run(None, dict(np.load(given)))
    np.savez(results, **{port.name: arrays[i] for i, port in enumerate(session.get_outputs())})
