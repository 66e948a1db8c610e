import shutil

import pytest
from hypothesis import HealthCheck, settings

from shelfscope.cli.main import main
from tests.helpers import DATA, SAMPLE, Done, Folder

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def store_path(tmp_path, monkeypatch):
    path = tmp_path / "state" / "runs.sqlite3"
    monkeypatch.setenv("SHELFSCOPE_STORE", str(path))
    monkeypatch.setenv("PAGER_LOG", str(tmp_path / "pages.log"))
    return path


@pytest.fixture
def ws(tmp_path):
    return Folder(tmp_path / "ws")


@pytest.fixture
def sample(tmp_path):
    return Folder(shutil.copytree(SAMPLE, tmp_path / "sample"))


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the third-party data in ../shared/data is absent")
    return DATA


@pytest.fixture
def cli(capfdbinary):
    def run(*args):
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        out, err = capfdbinary.readouterr()
        return Done(status, out.decode(), err.decode())

    return run
