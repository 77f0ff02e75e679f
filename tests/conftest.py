import pytest

from sklearn_ftrl._kernels.base import runtime


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def simd_level(request):
    """Run a test once at each instruction set that this processor has."""
    if request.param not in runtime.simd_levels():
        pytest.skip(f"this processor lacks {request.param}")
    before = runtime.simd_level()
    runtime.set_simd_level(request.param)
    yield request.param
    runtime.set_simd_level(before)
