from records.conftest import run, stored

__all__ = ["run", "stored"]
