import pytest


@pytest.fixture(params=["numpy", pytest.param("c", marks=pytest.mark.slow)])
def backend(request):
    """Each model takes a second to compile. The tests that name C cover its solve meanwhile."""
    return request.param
