import pytest

from sklearn_ftrl._kernels import runtime


@pytest.fixture(params=runtime.simd_levels())
def simd_level(request):
    """Run a test once at each instruction set that this processor has."""
    before = runtime.simd_level()
    runtime.set_simd_level(request.param)
    yield request.param
    runtime.set_simd_level(before)
