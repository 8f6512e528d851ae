"""Runs models on the old runtime of this Python, one for each line of standard input.

It takes the folder of `run_old.py` as its argument, and has to work on Python 3.7.
"""

import importlib.util
import json
import os
import sys

import numpy as np


def main():
    sys.path.insert(0, sys.argv[1])
    import run_old

    # With one processor, the runtime starts no threads that spin while other tests run.
    processors = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [processors[os.getpid() % len(processors)]])

    run = run_old.run_2021 if importlib.util.find_spec("openvino") else run_old.run_2020
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        model, arrays, reshape = json.loads(line)
        try:
            np.savez(arrays, **run(model, dict(np.load(arrays)), force_reshape=reshape))
            error = None
        except RuntimeError as failure:
            error = str(failure)
        print(json.dumps(error), file=replies, flush=True)


if __name__ == "__main__":
    main()
