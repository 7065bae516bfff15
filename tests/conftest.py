"""How the tests are shared out between processes."""

import pytest

_WITH_A_GRAPH = ("test_ros", "test_demo", "test_launch", "test_babble")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share their simulations, and graphs would hear each other, so each set stays in one process."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("ros" if item.path.name.startswith(_WITH_A_GRAPH) else item.path.stem))
