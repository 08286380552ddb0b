"""``python -m skstream_ep`` runs the command."""

from skstream_ep.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
