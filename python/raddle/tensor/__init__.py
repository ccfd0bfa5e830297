"""Lazy tensors, which follow the array API standard. Operations on them fuse into a few kernels."""

# fmt: off
# isort: off
from math import e, inf, nan, pi

from raddle._dtypes import (
    bf16 as bfloat16, complex64, complex128, f16 as float16, f32 as float32, f64 as float64, i8 as int8, i16 as int16,
    i32 as int32, i64 as int64, u1 as bool, u8 as uint8, u16 as uint16, u32 as uint32, u64 as uint64,
)
from raddle.tensor._conversion import asarray, astype, from_dlpack
from raddle.tensor._core import (
    Tensor, abs, acos, acosh, add, asin, asinh, atan, atan2, atanh, bitwise_and, bitwise_invert, bitwise_left_shift,
    bitwise_or, bitwise_right_shift, bitwise_xor, ceil, conj, copysign, cos, cosh, divide, equal, erf, exp, expm1,
    floor, floor_divide, greater, greater_equal, hypot, imag, isfinite, isinf, isnan, less, less_equal, log, log10,
    log1p, log2, logaddexp, logical_and, logical_not, logical_or, logical_xor, matmul, matrix_transpose, maximum,
    minimum, multiply, negative, nextafter, not_equal, positive, pow, real, reciprocal, remainder, round, rsqrt, sign,
    signbit, sin, sinh, sqrt, square, subtract, tan, tanh, trunc, where,
)
from raddle.tensor._creation import (
    arange, empty, empty_like, eye, full, full_like, linspace, meshgrid, ones, ones_like, rand, randint, randn, tril,
    triu, zeros, zeros_like,
)
from raddle.tensor._dtypes import Info, can_cast, finfo, iinfo, isdtype, result_type
from raddle.tensor._engine import realise, release_memory, statistics
from raddle.tensor._files import load, load_metadata, save
from raddle.tensor._gradients import custom_gradient, grad, kernel_function, value_and_grad
from raddle.tensor._layers import (
    avg_pool, avg_pool1d, avg_pool2d, avg_pool3d, conv, conv1d, conv2d, conv3d, gelu, logsumexp, max_pool, max_pool1d,
    max_pool2d, max_pool3d,
)
from raddle.tensor._learning import (
    binary_cross_entropy, binary_cross_entropy_with_logits, cross_entropy, dropout, elu, embedding, huber_loss, l1_loss,
    layer_norm, leaky_relu, linear, log_softmax, mse_loss, relu, rms_norm, sigmoid, silu, softmax, softplus,
    stop_gradient,
)
from raddle.tensor._optimisers import SGD, Adam, Optimiser
from raddle.tensor._reductions import (
    all, any, argmax, argmin, count_nonzero, cumulative_prod, cumulative_sum, diff, max, mean, min, prod, std, sum,
    tensordot, var, vecdot,
)
from raddle.tensor._searches import (
    argsort, clip, gather, isin, nonzero, scatter, scatter_add, searchsorted, sort, take, take_along_axis, unique_all,
    unique_counts, unique_inverse, unique_values,
)
from raddle.tensor._shapes import (
    as_strided, broadcast_arrays, broadcast_shapes, broadcast_to, concat, expand_dims, flip, moveaxis, pad,
    permute_dims, repeat, reshape, roll, squeeze, stack, tile, unstack,
)

__array_api_version__ = "2025.12"
__array_namespace_info__ = Info
newaxis = None

__all__ = [
    "Tensor", "__array_api_version__", "__array_namespace_info__", "abs", "acos", "acosh", "add", "all", "any",
    "arange", "argmax", "argmin", "argsort", "as_strided", "asarray", "asin", "asinh", "astype", "atan", "atan2",
    "atanh", "bfloat16", "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift",
    "bitwise_xor", "bool", "broadcast_arrays", "broadcast_shapes", "broadcast_to", "can_cast", "ceil", "clip",
    "complex64", "complex128", "concat", "conj", "copysign", "cos", "cosh", "count_nonzero", "cumulative_prod",
    "cumulative_sum", "diff", "divide", "e", "empty", "empty_like", "equal", "erf", "exp", "expand_dims", "expm1",
    "eye", "finfo", "flip", "float16", "float32", "float64", "floor", "floor_divide", "from_dlpack", "full",
    "full_like", "gather", "greater", "greater_equal", "hypot", "iinfo", "imag", "inf", "int8", "int16", "int32",
    "int64", "isdtype", "isfinite", "isin", "isinf", "isnan", "less", "less_equal", "linspace", "log", "log1p", "log2",
    "log10", "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor", "matmul", "matrix_transpose",
    "max", "maximum", "mean", "meshgrid", "min", "minimum", "moveaxis", "multiply", "nan", "negative", "newaxis",
    "nextafter", "nonzero", "not_equal", "ones", "ones_like", "pad", "permute_dims", "pi", "positive", "pow", "prod",
    "rand", "randint", "randn", "real", "realise", "reciprocal", "release_memory", "remainder", "repeat", "reshape",
    "result_type", "roll", "round", "rsqrt", "scatter", "scatter_add", "searchsorted", "sign", "signbit", "sin", "sinh",
    "sort", "sqrt", "square", "squeeze", "stack", "statistics", "std", "subtract", "sum", "take", "take_along_axis",
    "tan", "tanh", "tensordot", "tile", "tril", "triu", "trunc", "uint8", "uint16", "uint32", "uint64", "unique_all",
    "unique_counts", "unique_inverse", "unique_values", "unstack", "var", "vecdot", "where", "zeros", "zeros_like",
]
# For learning.
__all__ += [
    "SGD", "Adam", "Optimiser", "avg_pool", "avg_pool1d", "avg_pool2d", "avg_pool3d", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "conv", "conv1d", "conv2d", "conv3d", "cross_entropy", "custom_gradient",
    "dropout", "elu", "embedding", "gelu", "grad", "huber_loss", "kernel_function", "l1_loss", "layer_norm",
    "leaky_relu", "linear", "load", "load_metadata", "log_softmax", "logsumexp", "max_pool", "max_pool1d", "max_pool2d",
    "max_pool3d", "mse_loss", "relu", "rms_norm", "save", "sigmoid", "silu", "softmax", "softplus", "stop_gradient",
    "value_and_grad",
]
