import pytest

from tests.release.cases import RELEASES, SAMPLES


@pytest.fixture(params=RELEASES)
def release(request):
    """The folder of one release's samples."""
    return SAMPLES / request.param
