"""Compares a stock CuPy with NumPy and SciPy. The argument names one of the checks."""

import sys
from collections.abc import Callable
from typing import Any

import cupy
import cupyx.linalg.sparse
import cupyx.scipy.sparse
import cupyx.scipy.sparse.linalg
import numpy
import scipy.sparse
import scipy.sparse.linalg

random = numpy.random.default_rng(1)
compared = 0


def close(seen: Any, expected: Any, tolerance: float) -> None:
    """The result must be on the GPU, with NumPy's type and shape."""
    global compared
    assert isinstance(seen, cupy.ndarray), type(seen)
    host, expected = seen.get(), numpy.asarray(expected)
    assert (host.dtype, host.shape) == (expected.dtype, expected.shape), (host.dtype, host.shape)
    if tolerance == 0:
        numpy.testing.assert_array_equal(host, expected)
    else:
        scale = numpy.abs(expected).max()
        numpy.testing.assert_allclose(host, expected, rtol=0, atol=tolerance * scale)
    compared += 1


def agree(compute: Callable[..., Any], *arrays: Any, tolerance: float = 0) -> None:
    """Runs `compute` with each of the two modules, and that module's copies of the arrays."""
    close(compute(cupy, *map(cupy.asarray, arrays)), compute(numpy, *arrays), tolerance)


def values(dtype: Any, *shape: int) -> Any:
    real = random.standard_normal(shape)
    is_complex = numpy.dtype(dtype).kind == "c"
    return (real + 1j * random.standard_normal(shape) if is_complex else real).astype(dtype)


def rounding(dtype: Any) -> float:
    return 16 * float(numpy.finfo(dtype).eps)


def elementwise() -> None:
    for dtype in ("float32", "float64", "complex64"):
        a, b = values(dtype, 37, 29), values(dtype, 29)
        agree(lambda xp, a, b: xp.exp(a) * b + xp.sin(a), a, b, tolerance=rounding(dtype))
    whole = random.integers(-1000, 1000, (53, 7))
    agree(lambda xp, a: xp.where(a > 0, a // 7, a % 5), whole)
    agree(lambda xp, a: a.T[::2, ::-1].astype("float16"), whole)
    agree(lambda xp, a: a[xp.arange(0, 53, 5)], whole)


def reductions() -> None:
    a, whole = values("float32", 67, 301), random.integers(-99, 99, 5001, dtype="int32")
    agree(lambda xp, a: a.sum(axis=0), a, tolerance=rounding("float32"))
    agree(lambda xp, a: a.max(axis=1), a)
    agree(lambda xp, a: a.var(), a.astype("float64"), tolerance=rounding("float64"))
    agree(lambda xp, a: a.argmin(), a)
    agree(lambda xp, a: a.sum(), whole)
    agree(lambda xp, a: a.cumsum(), whole)


def sorting() -> None:
    whole = random.integers(0, 500, 9001, dtype="int32")
    agree(lambda xp, a: xp.sort(a), values("float32", 9001))
    agree(lambda xp, a: xp.argsort(a, kind="stable"), whole)
    agree(lambda xp, a: xp.sort(a, axis=1), values("float64", 9, 41))
    agree(lambda xp, a: xp.unique(a), whole)


def matmul() -> None:
    for dtype in ("float16", "float32", "float64", "complex64"):
        a, b = values(dtype, 37, 53), values(dtype, 29, 53)
        agree(lambda xp, a, b: a @ b.T, a, b, tolerance=rounding(dtype))
    a, b = values("float32", 3, 5, 7), values("float32", 3, 7, 9)
    agree(lambda xp, a, b: a @ b, a, b, tolerance=rounding("float32"))
    agree(lambda xp, a, b: a[0] @ b[0, :, 0], a, b, tolerance=rounding("float32"))


def fft() -> None:
    single, double = rounding("float32"), rounding("float64")
    agree(lambda xp, a: xp.fft.fft(a), values("complex64", 3, 60), tolerance=single)
    agree(lambda xp, a: xp.fft.ifft2(a), values("complex128", 12, 10), tolerance=double)
    agree(lambda xp, a: xp.fft.irfft(xp.fft.rfft(a)), values("float32", 64), tolerance=single)


def statistics() -> None:
    """Each mean must be within five standard errors, and each variance within a tenth."""
    global compared
    count, older, newer = 20_000, cupy.random.RandomState(1), cupy.random.default_rng(1)
    for sample, mean, variance in [
        (older.rand(count), 0.5, 1 / 12),
        (older.normal(2, 3, count), 2, 9),
        (older.poisson(4, count), 4, 4),
        (newer.standard_normal(count), 0, 1),
        (newer.exponential(2, count), 2, 4),
    ]:
        host = sample.get()
        assert abs(host.mean() - mean) < 5 * (variance / count) ** 0.5, (host.mean(), mean)
        assert abs(host.var() / variance - 1) < 0.1, (host.var(), variance)
        assert abs(numpy.corrcoef(host[1:], host[:-1])[0, 1]) < 5 / count**0.5
        compared += 1


def sparse() -> None:
    def thin(dtype: Any, *shape: int) -> Any:
        return scipy.sparse.csr_matrix(values(dtype, *shape) * (random.random(shape) < 0.2))

    gpu = cupyx.scipy.sparse
    for dtype in ("float32", "complex128"):
        a, b, tolerance = thin(dtype, 37, 53), thin(dtype, 53, 29), rounding(dtype)
        x, dense = values(dtype, 53), values(dtype, 53, 5)
        for kind in (gpu.csr_matrix, gpu.csc_matrix, gpu.coo_matrix):
            close(kind(a) @ cupy.asarray(x), a @ x, tolerance)
            close(kind(a) @ cupy.asarray(dense), a @ dense, tolerance)
        left, right = gpu.csr_matrix(a), gpu.csr_matrix(b)
        close((left @ right).toarray(), (a @ b).toarray(), tolerance)
        close((left + left * 2).tocsc().toarray(), (a + a * 2).toarray(), tolerance)
        close(gpu.csr_matrix(cupy.asarray(a.toarray())).indices, a.indices, 0)

    lower = scipy.sparse.tril(thin("float64", 41, 41)) + 8 * scipy.sparse.identity(41)
    side = values("float64", 41, 3)
    solved = gpu.linalg.spsolve_triangular(gpu.csr_matrix(lower), cupy.asarray(side))
    close(solved, scipy.sparse.linalg.spsolve_triangular(lower.tocsr(), side), rounding("float64"))


def linalg() -> None:
    """Vectors are unique only up to a phase, so those are compared by what they add up to."""

    def from_svd(xp: Any, a: Any) -> Any:
        u, s, vh = xp.linalg.svd(a, full_matrices=False)
        return u * s[..., None, :] @ vh

    def from_eigh(xp: Any, a: Any) -> Any:
        w, v = xp.linalg.eigh(a)
        return v * w[..., None, :] @ v.conj().swapaxes(-1, -2)

    def from_eig(xp: Any, a: Any) -> Any:
        w, v = xp.linalg.eig(a)
        return v * w[..., None, :] @ xp.linalg.inv(v)

    for dtype in ("float32", "complex128"):
        for batch in ((), (3,)):
            tall, side = values(dtype, *batch, 41, 37), values(dtype, *batch, 37, 2)
            square = tall[..., :37, :] + 20 * numpy.eye(37, dtype=dtype)
            definite, tolerance = square @ square.conj().swapaxes(-1, -2), 32 * rounding(dtype)
            agree(lambda xp, a, b: xp.linalg.solve(a, b), square, side, tolerance=tolerance)
            agree(lambda xp, a: xp.linalg.inv(a), square, tolerance=tolerance)
            agree(lambda xp, a: xp.linalg.slogdet(a)[1], square, tolerance=tolerance)
            agree(lambda xp, a: xp.linalg.cholesky(a), definite, tolerance=tolerance)
            agree(lambda xp, a: xp.linalg.eigvalsh(a), definite, tolerance=tolerance)
            agree(from_eigh, definite, tolerance=tolerance)
            agree(from_eig, tall[..., :9, :9], tolerance=tolerance)
            agree(lambda xp, a: xp.linalg.qr(a)[0], tall, tolerance=tolerance)
            agree(lambda xp, a: xp.linalg.qr(a)[1], tall, tolerance=tolerance)
            agree(lambda xp, a: xp.linalg.svd(a, compute_uv=False), tall, tolerance=tolerance)
            agree(from_svd, tall[..., :9, :], tolerance=tolerance)
            agree(lambda xp, a: xp.linalg.pinv(a), tall[..., :9], tolerance=tolerance)
        a, b = values(dtype, 41, 9), values(dtype, 41)
        agree(lambda xp, a, b: xp.linalg.lstsq(a, b, rcond=None)[0], a, b, tolerance=tolerance)
        assert cupy.linalg.matrix_rank(cupy.asarray(a[:, :4] @ a[:4])) == 4

    thin = scipy.sparse.random(41, 41, 0.1, random_state=1) + 8 * scipy.sparse.identity(41)
    matrix, side = (thin @ thin.T).tocsr(), values("float64", 41)
    for solve in (cupyx.scipy.sparse.linalg.spsolve, cupyx.linalg.sparse.lschol):
        solved = solve(cupyx.scipy.sparse.csr_matrix(matrix), cupy.asarray(side))
        close(solved, scipy.sparse.linalg.spsolve(matrix, side), rounding("float64"))


CHECKS = (elementwise, reductions, sorting, matmul, fft, statistics, sparse, linalg)
{check.__name__: check for check in CHECKS}[sys.argv[1]]()
print(f"{compared} results agree")
