import os
from hashlib import sha256
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


def _cache_for_these_sources():
    # numba misses a change to a callee in another file, and a warm cache skips bounds checks.
    kernels = (path.read_bytes() for path in sorted(ROOT.glob("skstream_ep/**/*.py")))
    key = sha256(b"".join(source for source in kernels if b"kernel" in source))
    return str(ROOT / ".numba_cache" / key.hexdigest()[:16])


if "NUMBA_CACHE_DIR" not in os.environ:
    os.environ.update(NUMBA_CACHE_DIR=_cache_for_these_sources(), NUMBA_BOUNDSCHECK="1")
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("no ../shared folder")
    return SHARED
