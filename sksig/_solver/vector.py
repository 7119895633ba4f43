"""SIMD operands that emit LLVM vector instructions into a function numba is compiling.

Loops written with these are vectorised by construction, and keep their state in registers.
"""

import contextlib
import functools
import math
import struct
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

LANES = 8


@functools.cache
def get_register_width() -> int:
    """Return how many float64s to treat as one register, on the processor that numba targets."""
    *_, features = cpu_target.target_context.codegen().magic_tuple()
    return LANES if "+avx512f" in features else LANES // 2


def has_fast_division() -> bool:
    """Tell whether a vector division costs less than the three products that replace it."""
    return bool(cpu_target.target_context.codegen().magic_tuple()[1].startswith("znver"))


@functools.cache
def _fit_exp2_coefficients(degree: int) -> list[float]:
    """Fit ``2^x`` on [-1/2, 1/2], exactly at 0."""
    taylor = Polynomial([math.log(2) ** k / math.factorial(k) for k in range(1, 18)])
    fitted = taylor.convert(kind=Chebyshev, domain=[-0.5, 0.5]).truncate(degree)
    return [1.0, *map(float, fitted.convert(kind=Polynomial).coef)]


class Vector:
    """One real number for each of several lanes."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = value

    @property
    def is_float32(self) -> bool:
        """Whether the numbers are float32s."""
        return bool(self.value.type.element == ir.FloatType())

    def make_constant(self, constant: float) -> "Vector":
        """Return a constant with this vector's width."""
        count, width = self.value.type.count, get_register_width()
        if not self.is_float32 and count >= width:
            return self.builder.load_constant(constant).repeat_lanes(count)
        if self.is_float32 and count >= 2 * width:  # two copies have the bits of one float64
            (bits,) = struct.unpack("d", struct.pack("ff", constant, constant))
            register = ir.VectorType(ir.FloatType(), 2 * width)
            value = self.builder.bitcast(self.builder.load_constant(bits).value, register)
            return Vector(self.builder, value).repeat_lanes(count)
        return Vector(self.builder, self.value.type([constant] * self.value.type.count))

    def _apply_operation(self, operation: str, other: Any) -> "Vector":
        operand = (other if isinstance(other, Vector) else self.make_constant(other)).value
        result = getattr(self.builder, operation)(self.value, operand, flags=("contract",))
        return Vector(self.builder, result)

    def __add__(self, other: Any) -> "Vector":
        return self._apply_operation("fadd", other)

    def __sub__(self, other: Any) -> "Vector":
        return self._apply_operation("fsub", other)

    def __mul__(self, other: Any) -> "Vector":
        if other == -1.0:  # a change of sign is free inside a fused multiply-add
            return Vector(self.builder, self.builder.fneg(self.value, flags=("contract",)))
        return self._apply_operation("fmul", other)

    def __truediv__(self, other: Any) -> "Vector":
        return self._apply_operation("fdiv", other)

    def __rtruediv__(self, other: float) -> "Vector":
        return self.make_constant(other)._apply_operation("fdiv", self)

    def _select_bound(self, comparison: str, bound: Any) -> "Vector":
        limit = (bound if isinstance(bound, Vector) else self.make_constant(bound)).value
        kept = self.builder.fcmp_ordered(comparison, self.value, limit)
        return Vector(self.builder, self.builder.select(kept, self.value, limit))

    def maximum(self, bound: "Vector | float") -> "Vector":
        return self._select_bound(">", bound)

    def minimum(self, bound: "Vector | float") -> "Vector":
        return self._select_bound("<", bound)

    def differs_from(self, constant: float) -> Any:
        """Tell whether any lane is other than a constant."""
        lanes = self.builder.fcmp_unordered("!=", self.value, self.make_constant(constant).value)
        bits = self.builder.bitcast(lanes, ir.IntType(self.value.type.count))
        return self.builder.icmp_unsigned("!=", bits, bits.type(0))

    def _shuffle_lanes(self, first: "Vector", indices: list[int]) -> "Vector":
        mask = ir.VectorType(ir.IntType(32), len(indices))(indices)
        return Vector(self.builder, self.builder.shuffle_vector(first.value, self.value, mask))

    def repeat_lanes(self, width: int, period: int | None = None) -> "Vector":
        """Repeat the lanes, or the first ``period`` of them, to fill a width."""
        if period is None and width == self.value.type.count:
            return self
        return self._shuffle_lanes(
            self, [k % (period or self.value.type.count) for k in range(width)]
        )

    def split(self, count: int) -> list["Vector"]:
        """Return ``count`` equal parts."""
        width = self.value.type.count // count
        starts = range(0, count * width, width)
        return [self._shuffle_lanes(self, list(range(start, start + width))) for start in starts]

    def shift_columns(self, earlier: "Vector") -> "Vector":
        """Shift the columns right by one, and insert the last column of ``earlier`` first."""
        count = self.value.type.count
        return self._shuffle_lanes(earlier, list(range(count - LANES, 2 * count - LANES)))

    def to_float64(self) -> "Vector":
        """Convert to float64."""
        return Vector(
            self.builder,
            self.builder.fpext(self.value, ir.VectorType(ir.DoubleType(), self.value.type.count)),
        )

    def to_float32(self) -> "Vector":
        """Convert to float32."""
        singles = ir.VectorType(ir.FloatType(), self.value.type.count)
        return Vector(self.builder, self.builder.fptrunc(self.value, singles))

    def sqrt(self) -> "Vector":
        reals = self.value.type
        name = f"llvm.sqrt.v{reals.count}f{32 if self.is_float32 else 64}"
        sqrt = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(reals, [reals]), name
        )
        return Vector(self.builder, self.builder.call(sqrt, [self.value]))

    def exp2(self, fast_exp: Any = None) -> "Vector":
        """Return 2 to this power, which must lie within the type's range of exponents.

        Where ``fast_exp`` is 1 at run time, a float64 result is good to only 2e-12.
        """
        builder, reals = self.builder, self.value.type
        bits, digits, degree = (32, 23, 5) if self.is_float32 else (64, 52, 10)
        integers = ir.VectorType(ir.IntType(bits), reals.count)
        rounder = 1.5 * 2.0**digits  # adding it leaves the nearest integer in the low bits
        rounded = self + rounder
        fraction = self - (rounded - rounder)
        power = Registers(builder, [fraction])
        for is_fast_exp in [0] if fast_exp is None else emit_switch(builder, fast_exp, 2):
            *coefficients, leading = _fit_exp2_coefficients(8 if is_fast_exp else degree)
            total = self.make_constant(leading)
            for coefficient in coefficients[::-1]:
                total = total * fraction + coefficient
            power.set([total])
        mantissa = builder.bitcast(power.get()[0].value, integers)
        exponent = builder.shl(
            builder.bitcast(rounded.value, integers), integers([digits] * reals.count)
        )
        return Vector(builder, builder.bitcast(builder.add(mantissa, exponent), reals))


def broadcast(builder: Any, scalar: Any, width: int = LANES) -> Vector:
    """Copy a number to every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
    first = Vector(builder, builder.insert_element(empty, scalar, ir.IntType(32)(0)))
    return first.repeat_lanes(width, 1)


class Cursor:
    """A position in a buffer of reals. ``cursor[i]`` is the i-th vector from there."""

    def __init__(self, builder: Any, pointer: Any, real: Any, width: int = LANES) -> None:
        self.builder = builder
        self.pointer = builder.bitcast(pointer, real.as_pointer())
        self.real = real
        self.width = width

    def view(self, real: Any) -> "Cursor":
        """Read the same memory as another type of number."""
        return Cursor(self.builder, self.pointer, real)

    def select_lanes(self, index: Any, width: int) -> "Cursor":
        """Select the ``index``-th group of ``width`` lanes in each vector."""
        return Cursor(self.builder, self.skip(index, width).pointer, self.real, width)

    def skip(self, count: Any, *factors: Any) -> "Cursor":
        """Advance by the product of the arguments, in elements."""
        terms = [cgutils.intp_t(n) if isinstance(n, int) else n for n in (count, *factors)]
        distance = functools.reduce(self.builder.mul, terms)
        pointer = self.builder.gep(self.pointer, [distance], inbounds=True)
        return Cursor(self.builder, pointer, self.real, self.width)

    def _get_address(self, index: Any) -> Any:
        reals = ir.VectorType(self.real, self.width)
        return self.builder.bitcast(self.skip(index, LANES).pointer, reals.as_pointer())

    def __getitem__(self, index: Any) -> Vector:
        return Vector(self.builder, self.builder.load(self._get_address(index), align=4))

    def __setitem__(self, index: Any, vector: Vector) -> None:
        self.builder.store(vector.value, self._get_address(index), align=4)

    def broadcast(self) -> Vector:
        """Copy the number at this position to every lane."""
        return broadcast(self.builder, self.builder.load(self.pointer), self.width)


def gather_lanes(cursors: list[Cursor]) -> Vector:
    """Return the numbers at some positions, one in each lane."""
    builder = cursors[0].builder
    value = ir.Constant(ir.VectorType(cursors[0].real, len(cursors)), ir.Undefined)
    for lane, cursor in enumerate(cursors):
        value = builder.insert_element(value, builder.load(cursor.pointer), ir.IntType(32)(lane))
    return Vector(builder, value)


def emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    """Return the smaller of two integers."""
    return builder.select(builder.icmp_signed("<", a, b), a, b)


@contextlib.contextmanager
def use_constant_table(builder: Any) -> Iterator[None]:
    """Serve the one-register constants of the code emitted inside from one table.

    LLVM would give each a 64-bit address of its own, which triples the instructions in a cell.
    """
    module, real, constants = builder.module, ir.DoubleType(), dict[float, int]()
    # Without this, spilled vectors can straddle a page, and one process in five runs at half speed.
    builder.function.attributes.alignstack = 64
    builder.function.attributes.add("nounwind")  # llvmlite prints the alignment only beside another
    anchor = ir.GlobalVariable(module, real.as_pointer(), f"sksig_{uuid.uuid4().hex}")
    anchor.linkage = "weak"  # opaque to the optimiser, which would fold the constants back
    table = Cursor(builder, builder.load(anchor), real, get_register_width())

    def load_constant(constant: float) -> Vector:
        return table.skip(constants.setdefault(constant, len(constants)) * table.width)[0]

    builder.load_constant = load_constant
    yield
    values = [constant for constant in constants for _ in range(table.width)]
    array = ir.GlobalVariable(
        module, ir.ArrayType(real, len(values)), module.get_unique_name("table")
    )
    array.linkage, array.align, array.initializer = "internal", 64, array.value_type(values)
    anchor.initializer = array.bitcast(real.as_pointer())


class Registers:
    """Vectors carried from one loop iteration to the next."""

    def __init__(self, builder: Any, initial: list[Vector]) -> None:
        self.builder = builder
        self._slots = [cgutils.alloca_once(builder, vector.value.type) for vector in initial]
        self.set(initial)

    def get(self) -> list[Vector]:
        return [Vector(self.builder, self.builder.load(slot)) for slot in self._slots]

    def set(self, vectors: list[Vector]) -> None:
        for slot, vector in zip(self._slots, vectors, strict=True):
            self.builder.store(vector.value, slot)


@contextlib.contextmanager
def emit_loop(builder: Any, count: Any) -> Iterator[Any]:
    """Emit the body as a loop that runs ``count`` times, and yield its index."""
    count = cgutils.intp_t(count) if isinstance(count, int) else count
    with cgutils.for_range(builder, count) as emitted:
        yield emitted.index
        latch = builder.block
    # The body is already as wide as the registers allow. Unrolling would only slow the compiler.
    hint = builder.module.add_metadata(["llvm.loop.unroll.disable"])
    identity = builder.module.add_metadata([hint, uuid.uuid4().hex])
    identity.operands = (identity, hint)
    latch.terminator.set_metadata("llvm.loop", identity)


def emit_switch(builder: Any, selector: Any, count: int) -> Iterator[int]:
    """Emit the body of a ``for`` statement once for each value that ``selector`` can take."""
    end = builder.append_basic_block()
    switch = builder.switch(selector, end)
    for case in range(count):
        block = builder.append_basic_block()
        switch.add_case(selector.type(case), block)
        builder.position_at_end(block)
        yield case
        builder.branch(end)
    builder.position_at_end(end)


def _emit_call(
    emit: Callable[..., None], context: Any, builder: Any, signature: Any, arguments: Any
) -> Any:
    """Call ``emit`` on the entries of the last argument, with a cursor in place of each array."""
    values = []
    for position, kind in enumerate(signature.args[-1]):
        value = builder.extract_value(arguments[-1], position)
        if isinstance(kind, types.Array):
            data = context.make_array(kind)(context, builder, value).data
            value = Cursor(builder, data, context.get_data_type(kind.dtype))
        values.append(value)
    with use_constant_table(builder):
        emit(builder, *values)
    return context.get_dummy_value()


def emitter(emit: Callable[..., None]) -> Any:
    """Make ``emit(builder, *arguments)`` callable from numba, on one tuple of arguments."""

    def infer_signature(context: Any, arguments: Any) -> Any:
        return types.void(arguments), functools.partial(_emit_call, emit)

    return intrinsic(infer_signature)


def specialized_emitter(emit: Callable[..., None]) -> Any:
    """Make ``emit(builder, constant, *arguments)`` callable from numba, on a constant and a tuple.

    ``constant`` is a string that is known at compile time.
    """

    def infer_signature(context: Any, constant: Any, arguments: Any) -> Any:
        def emit_specialized(builder: Any, *values: Any) -> None:
            emit(builder, constant.literal_value, *values)

        if isinstance(constant, types.StringLiteral):
            return types.void(constant, arguments), functools.partial(_emit_call, emit_specialized)
        return None

    return intrinsic(prefer_literal=True)(infer_signature)


def count_iterations(builder: Any, count: Any, size: int) -> Any:
    """Return how many blocks of ``size`` cover ``count``."""
    return builder.udiv(builder.add(count, count.type(size - 1)), count.type(size))
