"""Model files: saving a model so that this and every later release can go on with it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from skstream_ep._utils.guard import check_usable, read_lock
from skstream_ep.io.atomic import atomic_write
from skstream_ep.io.model_file import _layout
from skstream_ep.io.model_file._graph import Decoder, Encoder, Unstorable
from skstream_ep.io.model_file._roles import Roles

__all__ = ["ModelFile", "load", "read_model_file", "save"]


class ModelFile(NamedTuple):
    """All that a model file holds."""

    model: Any
    extras: dict[str, Any]
    release: str  # of skstream-ep, that wrote the file


def save(
    model: Any,
    path: str | os.PathLike[str],
    extras: Mapping[str, Any] | None = None,
    *,
    trusted: Sequence[Any] = (),
) -> None:
    """Write a model to a file that this and every later release can load.

    The file is replaced whole or not at all, and is on the disk when `save` returns. If another
    thread is teaching the model, `save` waits for that call to end.

    Parameters
    ----------
    model : estimator
        Any classifier, pipeline, transformer or monitor of this package, fitted or not, also in
        mid-block. It may hold estimators of scikit-learn and imbalanced-learn, and LightGBM's
        classifier.
    path : str or path
        The file, by convention ending in ``.skse``.
    extras : dict, default=None
        Other things to keep in the file, by name: plain values, arrays, an `InputMonitor`.
        `skstream_ep.io.model_file.read_model_file` returns them.
    trusted : sequence of classes and functions, default=()
        Your own classes and functions that the model holds. The file keeps their names, and
        their instances' attributes; `load` must be given them again.

    Raises
    ------
    ValueError
        If the model holds something that cannot be stored. The old file is then left as it was.

    Examples
    --------
    >>> import tempfile
    >>> from skstream_ep import HoeffdingTreeClassifier, load, save
    >>> model = HoeffdingTreeClassifier().fit([[0.0], [1.0]], ["low", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/tree.skse")
    ...     load(f"{folder}/tree.skse").classes_.tolist()
    ['high', 'low']
    """
    if not isinstance(path, str | os.PathLike) or isinstance(model, str | os.PathLike):
        raise ValueError("save takes a model and then a path, as in save(model, 'fraud.skse').")
    with ExitStack() as locks:  # the arrays are not copied, so no thread may learn until the end
        encoder = Encoder(Roles(trusted), partial(_hold_still, locks))
        roots = {}
        for name, root in {"model": model, "extras": dict(extras or {})}.items():
            try:
                roots[name] = encoder.encode(root)
            except Unstorable as error:
                raise ValueError(
                    f"Cannot save: {'.'.join([name, *error.attributes])} holds {error}. Your own "
                    "classes and named functions can be passed in `trusted`."
                ) from error.__cause__
            except RecursionError:
                raise ValueError(f"Cannot save: the {name} is nested too deeply.") from None
        with atomic_write(path) as file:
            _layout.write(file, roots | {"nodes": encoder.nodes}, encoder.arrays)


def _hold_still(locks: ExitStack, part: Any) -> None:
    if hasattr(type(part), "__sklearn_is_fitted__"):
        locks.enter_context(read_lock(part))
        if "_broken_by" in vars(part):
            check_usable(part)


def load(path: str | os.PathLike[str], *, trusted: Sequence[Any] = ()) -> Any:
    """Return the model in a file written by `save` or by ``skstream-ep learn``.

    It predicts and goes on learning exactly as the saved one would have. The file is checked
    from end to end before anything is built, and no code in it is run.

    Parameters
    ----------
    path : str or path
        The file, from this release or any earlier one.
    trusted : sequence of classes and functions, default=()
        Your own classes and functions, if `save` was given any.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model file, or comes from a newer format.

    Examples
    --------
    >>> import tempfile
    >>> from skstream_ep import AWEClassifier, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(AWEClassifier(n_estimators=3), f"{folder}/awe.skse")
    ...     load(f"{folder}/awe.skse")
    AWEClassifier(n_estimators=3)
    """
    return read_model_file(path, trusted=trusted).model


def read_model_file(path: str | os.PathLike[str], *, trusted: Sequence[Any] = ()) -> ModelFile:
    """Return a file's model, the extras saved with it, and the release that wrote it.

    The parameters and errors are those of `load`.
    """
    roles, name = Roles(trusted), repr(os.fspath(path))
    with open(path, "rb") as file:
        try:
            contents = _layout.read(file)
            decoder = Decoder(contents, roles)
            model, extras = (decoder.decode(contents.graph[key]) for key in ("model", "extras"))
            return ModelFile(model, dict(extras), contents.release)
        except _layout.Refusal as refusal:
            raise ValueError(f"{name} {refusal}") from None
        except ImportError as error:
            raise ValueError(f"{name} needs {error.name}, which is not installed.") from error
        except MemoryError, OSError, Warning:
            raise
        except Exception as error:  # the checksum holds, so the contents were written wrongly
            raise ValueError(f"{name} does not hold a valid model: {error!r}") from error
