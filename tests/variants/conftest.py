from tests.trials.conftest import provider

__all__ = ["provider"]
