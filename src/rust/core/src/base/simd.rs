//! Vectors of doubles with arithmetic operators, and run-time dispatch on the instruction set.
//!
//! Code that uses [`V`] must be `#[inline(always)]` up to its [`WithSimd::with_simd`], and must not put
//! vector operations in closures, or it is compiled without the vector instructions.

use bytemuck::{Pod, Zeroable};
use pulp::Simd as _;
pub use pulp::{Scalar, WithSimd};
use std::ops::{Add, AddAssign, Deref, DerefMut, Div, Mul, MulAssign, Neg, Sub};
use std::sync::OnceLock;

/// The maximum lane count of any vector. Buffers are padded to a multiple of it.
pub const MAX_LANES: usize = 16;

/// An instruction set, and the registers that form one vector.
pub trait Simd: Copy + std::fmt::Debug {
    type InstructionSet: pulp::Simd;
    type Registers: Pod + std::fmt::Debug;

    fn get_instruction_set(self) -> Self::InstructionSet;
}

impl<S: pulp::Simd> Simd for S {
    type InstructionSet = S;
    type Registers = S::f64s;

    #[inline(always)]
    fn get_instruction_set(self) -> S {
        self
    }
}

/// A vector of two registers. The kernels are long dependency chains, and two registers hide instruction
/// latency.
#[derive(Debug, Clone, Copy)]
pub struct Unrolled<S>(pub S);

impl<S: pulp::Simd> Simd for Unrolled<S> {
    type InstructionSet = S;
    type Registers = [S::f64s; 2];

    #[inline(always)]
    fn get_instruction_set(self) -> S {
        self.0
    }
}

type Register<S> = <<S as Simd>::InstructionSet as pulp::Simd>::f64s;

/// The widest instruction set that the processor supports, or the narrower one that `LAPMAP_SIMD` names.
fn detect_arch() -> pulp::Arch {
    static ARCH: OnceLock<pulp::Arch> = OnceLock::new();
    *ARCH.get_or_init(|| match std::env::var("LAPMAP_SIMD").as_deref() {
        Ok("scalar") => pulp::Arch::Scalar,
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => pulp::x86::V3::try_new().map_or(pulp::Arch::Scalar, pulp::Arch::V3),
        _ => pulp::Arch::new(),
    })
}

pub fn dispatch<Op: WithSimd>(op: Op) -> Op::Output {
    detect_arch().dispatch(op)
}

/// Evaluates `$body` with `$simd` bound to the instruction set. Only the listed variables are captured.
macro_rules! vectorised {
    (|$simd:ident: $set:ident, $($name:ident: $type:ty),*| -> $output:ty $body:block) => {{
        struct Op<'a, 'b> {
            $($name: $type,)*
            lifetimes: std::marker::PhantomData<&'a &'b ()>,
        }
        impl<'a, 'b> $crate::base::simd::WithSimd for Op<'a, 'b> {
            type Output = $output;
            #[inline(always)]
            fn with_simd<$set: pulp::Simd>(self, $simd: $set) -> $output {
                let Op { $($name,)* .. } = self;
                $body
            }
        }
        $crate::base::simd::dispatch(Op { $($name,)* lifetimes: std::marker::PhantomData })
    }};
}
pub(crate) use vectorised;

/// A vector of doubles.
#[derive(Debug, Clone, Copy)]
pub struct V<S: Simd>(S::Registers, S);

/// Applies an instruction to each register of the vectors.
macro_rules! map_registers {
    ($instruction:ident($first:expr $(, $other:expr)*)) => {{
        let mut result = $first;
        for k in 0..Self::REGISTERS {
            result.registers_mut()[k] = $first.1.get_instruction_set().$instruction($first.registers()[k] $(, $other.registers()[k])*);
        }
        result
    }};
}

/// A single double, for running vector code on one value.
pub fn scalar(value: f64) -> V<Scalar> {
    V::splat(Scalar, value)
}

macro_rules! operator {
    ($trait:ident, $method:ident, $lanes:ident) => {
        impl<S: Simd> $trait for V<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                map_registers!($lanes(self, other))
            }
        }
        impl<S: Simd> $trait<f64> for V<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.splat_like(other))
            }
        }
    };
}
operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);

impl<S: Simd> AddAssign for V<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<S: Simd> MulAssign for V<S> {
    #[inline(always)]
    fn mul_assign(&mut self, other: Self) {
        *self = *self * other;
    }
}

impl<S: Simd> Neg for V<S> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        map_registers!(neg_f64s(self))
    }
}

impl<S: Simd> V<S> {
    pub const LANES: usize = size_of::<S::Registers>() / size_of::<f64>();
    const REGISTERS: usize = size_of::<S::Registers>() / size_of::<Register<S>>();

    #[inline(always)]
    fn registers(&self) -> &[Register<S>] {
        bytemuck::cast_slice(std::slice::from_ref(&self.0))
    }

    #[inline(always)]
    fn registers_mut(&mut self) -> &mut [Register<S>] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.0))
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        let mut result = V(S::Registers::zeroed(), simd);
        result.registers_mut().fill(simd.get_instruction_set().splat_f64s(value));
        result
    }

    /// A vector of the same type with `value` in every lane.
    #[inline(always)]
    pub fn splat_like(self, value: f64) -> Self {
        Self::splat(self.1, value)
    }

    /// The offset of each complete vector in `values`.
    #[inline(always)]
    pub fn iterate_offsets(values: &[f64]) -> impl Iterator<Item = usize> + use<S> {
        (0..values.len() / Self::LANES).map(|vector| vector * Self::LANES)
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[f64], offset: usize) -> Self {
        V(bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[offset..offset + Self::LANES])), simd)
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f64], offset: usize) {
        values[offset..offset + Self::LANES].copy_from_slice(self.lanes());
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[f64] {
        bytemuck::cast_slice(std::slice::from_ref(&self.0))
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.0))
    }

    #[inline(always)]
    pub fn first(self) -> f64 {
        self.lanes()[0]
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        map_registers!(mul_add_e_f64s(self, factor, addend))
    }

    /// `self - a * b`.
    #[inline(always)]
    pub fn sub_product(self, a: Self, b: Self) -> Self {
        map_registers!(negate_mul_add_e_f64s(a, b, self))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        map_registers!(sqrt_f64s(self))
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        self.splat_like(1.0) / self
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        map_registers!(abs_f64s(self))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        map_registers!(max_f64s(self, other))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        map_registers!(min_f64s(self, other))
    }

    /// In each lane, `if self < bound { below } else { otherwise }`.
    #[inline(always)]
    pub fn select_if_less(self, bound: Self, below: Self, otherwise: Self) -> Self {
        let (set, mut result) = (self.1.get_instruction_set(), self);
        for k in 0..Self::REGISTERS {
            let mask = set.less_than_f64s(self.registers()[k], bound.registers()[k]);
            result.registers_mut()[k] = set.select_f64s(mask, below.registers()[k], otherwise.registers()[k]);
        }
        result
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        let (set, registers) = (self.1.get_instruction_set(), self.registers());
        set.reduce_sum_f64s(if Self::REGISTERS == 1 {
            registers[0]
        } else {
            set.add_f64s(registers[0], registers[1])
        })
    }

    #[inline(always)]
    pub fn reduce_max(self) -> f64 {
        let (set, registers) = (self.1.get_instruction_set(), self.registers());
        set.reduce_max_f64s(if Self::REGISTERS == 1 {
            registers[0]
        } else {
            set.max_f64s(registers[0], registers[1])
        })
    }

    /// `Σ coefficients[k] self^k` by Estrin's scheme, whose dependency chain is shorter than Horner's.
    #[inline(always)]
    pub fn evaluate_polynomial<const N: usize>(self, coefficients: &[f64; N]) -> Self {
        let (mut terms, mut power, mut count) = ([self; N], self, N);
        for (term, &coefficient) in terms.iter_mut().zip(coefficients) {
            *term = self.splat_like(coefficient);
        }
        while count > 1 {
            for k in 0..count.div_ceil(2) {
                terms[k] = if 2 * k + 1 < count {
                    terms[2 * k + 1].mul_add(power, terms[2 * k])
                } else {
                    terms[2 * k]
                };
            }
            (power, count) = (power * power, count.div_ceil(2));
        }
        terms[0]
    }

    /// The exponential of `x < 700`, with relative error at most `3e-16 (2 + |x|)`: `2^n P(x - n ln 2)` for
    /// `n = round(x / ln 2)` and a degree-10 Chebyshev approximation `P`. Returns 0 below -600, so that later
    /// products are not subnormal, which is slow.
    #[inline(always)]
    pub fn exp(self) -> Self {
        // Adding this leaves round(x / ln 2) + 1023 in the low bits.
        const ROUNDING_OFFSET: f64 = (3u64 << 51) as f64 + 1023.0;
        const CHEBYSHEV: [f64; 11] = [
            1.0,
            1.0000000000000067,
            0.5000000000000006,
            0.16666666666554406,
            0.04166666666657314,
            0.008333333385667782,
            0.0013888888932488599,
            0.00019841170270440067,
            2.4801504346997686e-05,
            2.764018079620985e-06,
            2.7626357241447223e-07,
        ];
        let mut power =
            self.mul_add(self.splat_like(std::f64::consts::LOG2_E), self.splat_like(ROUNDING_OFFSET));
        let remainder = self.sub_product(power - ROUNDING_OFFSET, self.splat_like(std::f64::consts::LN_2));
        for lane in power.lanes_mut() {
            *lane = f64::from_bits(lane.to_bits() << 52);
        }
        self.select_if_less(
            self.splat_like(-600.0),
            self.splat_like(0.0),
            remainder.evaluate_polynomial(&CHEBYSHEV) * power,
        )
    }
}

#[derive(Debug, Clone, Copy)]
#[repr(C, align(64))]
struct AlignedBlock([f64; MAX_LANES]);

// SAFETY: the doubles fill whole multiples of 64 bytes, and any bits are valid.
unsafe impl Zeroable for AlignedBlock {}
// SAFETY: as above.
unsafe impl Pod for AlignedBlock {}

/// A column of `matrix` as a contiguous slice.
pub fn get_column(matrix: faer::MatRef<'_, f64>, column: usize) -> &[f64] {
    matrix.col(column).try_as_col_major().expect("contiguous columns").as_slice()
}

/// An array of doubles, aligned and padded to a multiple of [`MAX_LANES`].
#[derive(Debug, Clone, Default)]
pub struct Buffer(Vec<AlignedBlock>);

impl Buffer {
    pub fn filled(len: usize, value: f64) -> Self {
        Self(vec![AlignedBlock([value; MAX_LANES]); len.div_ceil(MAX_LANES)])
    }

    pub fn zeros(len: usize) -> Self {
        Self::filled(len, 0.0)
    }

    pub fn collect(values: impl ExactSizeIterator<Item = f64>, padding: f64) -> Self {
        let mut buffer = Self::default();
        buffer.refill(values, padding);
        buffer
    }

    /// Resizes to `len` values with unspecified contents, and zeroes the padding.
    #[inline]
    pub fn resize(&mut self, len: usize) {
        self.0.resize(len.div_ceil(MAX_LANES), AlignedBlock([0.0; MAX_LANES]));
        if let Some(last) = self.0.last_mut() {
            last.0 = [0.0; MAX_LANES];
        }
    }

    pub fn refill(&mut self, values: impl ExactSizeIterator<Item = f64>, padding: f64) {
        let len = values.len();
        self.resize(len);
        self[len..].fill(padding);
        self.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    }
}

impl Deref for Buffer {
    type Target = [f64];
    #[inline(always)]
    fn deref(&self) -> &[f64] {
        bytemuck::must_cast_slice(&self.0)
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        bytemuck::must_cast_slice_mut(&mut self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_agrees_with_the_standard_library_in_every_lane() {
        let inputs = &Buffer::collect((0..4000).map(|k| f64::from(k) * 0.31 - 599.0), f64::NEG_INFINITY);
        let outputs = vectorised!(|simd: S, inputs: &'a Buffer| -> Buffer {
            let mut outputs = inputs.clone();
            for offset in (0..inputs.len()).step_by(V::<S>::LANES) {
                V::load(simd, inputs, offset).exp().store(&mut outputs, offset);
            }
            outputs
        });
        for (x, y) in inputs.iter().zip(outputs.iter()) {
            assert!((y / x.exp() - 1.0).abs() < 3e-16 * (2.0 + x.abs()), "{x}");
        }
        assert_eq!(scalar(f64::NEG_INFINITY).exp().first(), 0.0);
    }
}
