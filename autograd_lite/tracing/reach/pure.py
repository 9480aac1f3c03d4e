"""The libraries' functions and types that are known to be pure, by module.

Each gives a result that depends on its arguments alone, and changes nothing but them. NumPy's
ufuncs and scalar types, and Python's exceptions, count as well. `print`, logging and warnings are
here because they may run just once, while a function is traced.
"""

PURE = {
    "builtins": """
        __build_class__ abs all any ascii bin bool bytearray bytes callable chr classmethod complex
        dict divmod enumerate filter float format frozendict frozenset hasattr hash hex id int
        isinstance issubclass iter len list locals map max memoryview min next object oct ord pow
        print property range repr reversed round set slice sorted staticmethod str sum super tuple
        type zip""",
    "abc": "ABC ABCMeta abstractmethod",
    "argparse": "Namespace _AttributeHolder",
    "array": "array",
    "bisect": "bisect bisect_left bisect_right",
    "cmath": "cos exp log phase polar rect sin sqrt",
    "collections": "ChainMap Counter OrderedDict UserDict UserList defaultdict deque namedtuple",
    "collections.abc": """
        Callable Collection Container Hashable Iterable Iterator Mapping MutableMapping
        MutableSequence MutableSet Reversible Sequence Set Sized""",
    "contextlib": """
        AbstractContextManager ContextDecorator ExitStack contextmanager nullcontext suppress""",
    "contextvars": "ContextVar",
    "dataclasses": "dataclass field fields is_dataclass _recursive_repr",
    "enum": "Enum EnumType Flag IntEnum IntFlag ReprEnum StrEnum property",
    "fractions": "Fraction",
    "functools": """
        cached_property cmp_to_key partial partialmethod reduce singledispatch singledispatchmethod
        update_wrapper wraps""",
    "heapq": "heapify heappop heappush merge nlargest nsmallest",
    "itertools": """
        accumulate batched chain combinations combinations_with_replacement compress count cycle
        dropwhile filterfalse groupby islice pairwise permutations product repeat starmap takewhile
        tee zip_longest""",
    "logging": "critical debug error exception getLogger info log warning",
    "math": """
        acos acosh asin asinh atan atan2 atanh cbrt ceil comb copysign cos cosh degrees dist erf
        erfc exp exp2 expm1 fabs factorial floor fma fmod frexp fsum gamma gcd hypot isclose
        isfinite isinf isnan isqrt lcm ldexp lgamma log log10 log1p log2 modf nextafter perm pow
        prod radians remainder sin sinh sqrt sumprod tan tanh trunc ulp""",
    "numbers": "Complex Integral Number Rational Real",
    "operator": """
        abs add and_ concat contains eq floordiv ge getitem gt iadd imul index inv invert is_
        is_not isub itemgetter itruediv le lshift lt matmul mod mul ne neg not_ or_ pos pow rshift
        setitem sub truediv truth xor""",
    "pprint": "pformat pprint",
    "re": "compile findall fullmatch match search split sub",
    "reprlib": "recursive_repr",
    "statistics": "fmean mean median pstdev pvariance stdev variance",
    "sys": "exit float_info version_info",
    "threading": "local",
    "types": "MappingProxyType MethodType SimpleNamespace DynamicClassAttribute",
    "typing": "Any Generic NamedTuple Protocol _ProtocolMeta cast",
    "warnings": "catch_warnings filterwarnings simplefilter warn",
    "weakref": "ReferenceType WeakKeyDictionary WeakValueDictionary",
    "numpy": """
        __getattr__ all allclose amax amin angle any append apply_along_axis apply_over_axes arange
        argmax argmin argpartition argsort argwhere around array array2string array_equal
        array_equiv array_split asanyarray asarray asarray_chkfinite ascontiguousarray
        asfortranarray astype atleast_1d atleast_2d atleast_3d average bartlett bincount blackman
        block broadcast broadcast_arrays broadcast_shapes broadcast_to c_ can_cast choose clip
        column_stack compress concat concatenate convolve copy copyto corrcoef correlate
        count_nonzero cov cross cumprod cumsum cumulative_prod cumulative_sum delete diag
        diag_indices diag_indices_from diagflat diagonal diff digitize dot dsplit dstack dtype
        ediff1d einsum einsum_path empty empty_like errstate expand_dims extract eye fill_diagonal
        finfo fix flatnonzero flip fliplr flipud frombuffer fromfunction fromiter full full_like
        geomspace gradient hamming hanning histogram histogram2d histogram_bin_edges histogramdd
        hsplit hstack i0 identity iinfo imag index_exp indices inner insert interp intersect1d
        isclose iscomplex iscomplexobj isdtype isin isneginf isposinf isreal isrealobj isscalar
        issubdtype iterable ix_ kaiser kron lexsort linspace logspace mask_indices matrix
        matrix_transpose max may_share_memory mean median memmap meshgrid mgrid min moveaxis
        nan_to_num nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin
        nanpercentile nanprod nanquantile nanstd nansum nanvar ndarray ndenumerate ndim ndindex
        nonzero ogrid ones ones_like outer packbits pad partition percentile permute_dims piecewise
        place poly poly1d polyadd polyder polydiv polyfit polyint polymul polysub polyval
        printoptions prod promote_types ptp put put_along_axis putmask quantile r_ ravel
        ravel_multi_index real real_if_close recarray repeat require reshape resize result_type
        roll rollaxis roots rot90 round s_ searchsorted select setdiff1d setxor1d shape
        shares_memory sinc size sort split squeeze stack std sum swapaxes take take_along_axis
        tensordot tile trace transpose trapezoid tri tril tril_indices tril_indices_from trim_zeros
        triu triu_indices triu_indices_from union1d unique unique_all unique_counts unique_inverse
        unique_values unpackbits unravel_index unstack unwrap vander var vdot vectorize vsplit
        vstack where zeros zeros_like""",
    "numpy.fft": """
        fft fft2 fftfreq fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft irfft2 irfftn
        rfft rfft2 rfftfreq rfftn""",
    "numpy.lib.stride_tricks": "sliding_window_view",
    "numpy.linalg": """
        cholesky cond cross det diagonal eig eigh eigvals eigvalsh inv lstsq matmul matrix_norm
        matrix_power matrix_rank matrix_transpose multi_dot norm outer pinv qr slogdet solve svd
        svdvals tensordot tensorinv tensorsolve trace vecdot vector_norm""",
    "numpy.ma": "MaskedArray",
    "numpy.polynomial": "Chebyshev Hermite HermiteE Laguerre Legendre Polynomial",
    "numpy.polynomial._polybase": "ABCPolyBase",
    "numpy.polynomial.chebyshev": "chebgauss chebval chebvander",
    "numpy.polynomial.hermite": "hermgauss hermval",
    "numpy.polynomial.hermite_e": "hermegauss hermeval",
    "numpy.polynomial.laguerre": "laggauss lagval",
    "numpy.polynomial.legendre": "leggauss legval legvander",
    "numpy.polynomial.polynomial": "polyval polyvander",
    "numpy.testing": "assert_equal",
    "scipy": "__getattr__",
    "scipy.linalg": """
        block_diag cho_factor cho_solve cholesky circulant det eigh expm hankel inv lu_factor
        lu_solve norm pinv qr solve solve_banded solve_triangular sqrtm svd toeplitz""",
    "scipy.sparse": """
        coo_array coo_matrix csc_array csc_matrix csr_array csr_matrix diags diags_array eye
        eye_array identity issparse kron""",
    "scipy.spatial.distance": "cdist pdist squareform",
    "scipy.special": "comb factorial log_softmax logsumexp multigammaln polygamma softmax zeta",
}

# The names of the functions and methods that show text, and give nothing that depends on it.
OUTPUT = {"critical", "debug", "error", "exception", "info", "log", "warn", "warning"}
OUTPUT |= {"pprint", "print", "write"}

# Pure as well, but they may read or assign any attribute of what they are given.
REFLECTIVE = {
    "builtins": "delattr dir getattr setattr vars",
    "copy": "copy deepcopy replace",
    "dataclasses": "asdict astuple replace",
    "operator": "attrgetter methodcaller",
}

# All that may be asked of a path, a date or a time. The rest may read the disk or the clock.
OF_VALUES = """
    __class__ as_posix date day days hour isoformat joinpath max microsecond microseconds min minute
    month name parent parents parts second seconds stem suffix suffixes time toordinal total_seconds
    weekday with_name with_stem with_suffix year"""

# The attributes in which the instances of the Python classes above keep their state.
STATE = {
    "ABCPolyBase": ("coef", "domain", "window"),
    "ChainMap": ("maps",),
    "DynamicClassAttribute": ("fget",),
    "Enum": ("_value_",),
    "MaskedArray": ("_mask",),
    "UserDict": ("data",),
    "UserList": ("data",),
    "cached_property": ("func",),
    "partialmethod": ("func", "args", "keywords"),
    "poly1d": ("coeffs",),
    "singledispatchmethod": ("dispatcher",),
    "vectorize": ("pyfunc",),
}
