"""A paper's classifier beside its baseline, on real streams and on long runs of one label."""

from functools import partial

from sklearn.base import clone

from experiments import data
from skstream_ep import prequential

N_ROWS = 30_000
RUNS = {  # classes, and mean rows of a run
    "2 classes, runs of 300": (2, 300),
    "2 classes, runs of 1,500": (2, 1500),
    "5 classes, runs of 600": (5, 600),
}


def accuracy(experiment, models, stream, model, seed):
    if stream in RUNS:
        X, y = data.label_runs(600 if experiment.quick else N_ROWS, *RUNS[stream], seed)
    else:
        X, y = experiment.load(stream, 600 if experiment.quick else N_ROWS)
    size = 500 if len(y) >= 10_000 else 100
    result = prequential(
        {model: clone(models[model])}, X, y, block_size=size, adapt=False, progress=False
    )
    return {"accuracy": result.summary().accuracy[model]}


def compare(experiment, models):
    """Print the models' accuracies. Streams that cannot be downloaded need --data."""
    cell = partial(accuracy, experiment, models)
    streams = data.STREAMS if experiment.data else ["electricity", "weather", "covertype", "kdd99"]
    real = experiment.run(
        "rivals", cell, stream=streams[: 1 if experiment.quick else None], model=models, seed=[0]
    )
    experiment.table(
        "Accuracy on real streams, %", real, "stream", "model", "accuracy", percent=True, digits=1
    )
    runs = experiment.run("label runs", cell, stream=RUNS, model=models)
    experiment.table(
        "Accuracy on long runs, %", runs, "stream", "model", "accuracy", percent=True, digits=1
    )
