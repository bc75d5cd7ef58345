"""`--arrays` picks the package under test: `finufft` for numpy, and `cufinufft` for the others."""

import pytest
from backends import BACKENDS


def pytest_addoption(parser):
    parser.addoption("--arrays", default="numpy", help=f"some of {','.join(BACKENDS)}")


def pytest_configure(config):
    config.addinivalue_line("markers", "arrays(*names): a test for only these kinds of array")


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", metafunc.config.getoption("arrays").split(","), indirect=True)


def pytest_collection_modifyitems(config, items):
    def applies(item):
        marker = item.get_closest_marker("arrays")
        return not marker or item.callspec.params["backend"] in marker.args

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture(scope="session")
def backend(request):
    return BACKENDS[request.param]()
