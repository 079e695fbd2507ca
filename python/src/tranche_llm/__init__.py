"""Run a prompt over every row of a DataFrame, with the tranche program."""

from ._batch import Batch, batch_of
from ._errors import FailedRowsWarning, Paused, TrancheError, TrancheWarning
from ._options import Options
from ._run import Forecast, arun, forecast, run

__all__ = [
    "Batch",
    "FailedRowsWarning",
    "Forecast",
    "Options",
    "Paused",
    "TrancheError",
    "TrancheWarning",
    "arun",
    "batch_of",
    "forecast",
    "run",
]
