//! Operations that give a float. Each is exact or correctly rounded, so its result is known.

use super::Generator;
use crate::tree::Node;
use crate::types::{F32, F64, Format, I32, I64, Type, U32, ones};

/// A form for `float` and `double`, in which `@` is the suffix of a function's name, and one for
/// the 16-bit formats. `?` is a function that rounds to a whole number.
type Form = [&'static str; 2];

const SUM: Form = ["($0 + $1)", "__hadd_rn($0, $1)"];
const DIFFERENCE: Form = ["($0 - $1)", "__hsub_rn($0, $1)"];
const PRODUCT: Form = ["($0 * $1)", "__hmul_rn($0, $1)"];
const QUOTIENT: Form = ["($0 / $1)", "(#)((float)$0 / (float)$1)"];
const LEAST: Form = ["fmin@($0, $1)", "__hmin($0, $1)"];
const GREATEST: Form = ["fmax@($0, $1)", "__hmax($0, $1)"];
const CLAMP: Form = ["fmin@(fmax@($0, $1), $2)", "__hmin(__hmax($0, $1), $2)"];
/// What rounding drops.
const RESIDUE: Form = ["($0 - ?@($0))", "__hsub_rn($0, h?($0))"];
const SIZE: Form = ["fabs@($0)", "__habs($0)"];

/// Weights, forms and the letters of their holes.
const OPERATORS: &[(u32, (Form, &str))] = &[
    (7, (SUM, "vk")),
    (6, (DIFFERENCE, "kv")),
    (7, (PRODUCT, "vk")),
    (4, (["fma@($0, $1, $2)", "__hfma($0, $1, $2)"], "vkk")),
    (3, (QUOTIENT, "kk")),
    (1, (["sqrt@($0)", "(#)sqrtf((float)$0)"], "v")),
    (4, (["(-$0)", "__hneg($0)"], "v")),
    (3, (SIZE, "v")),
    (2, (["copysign@($0, $1)", "(#)copysignf((float)$0, (float)$1)"], "kv")),
    (4, (["?@($0)", "h?($0)"], "v")),
    (1, (["round@($0)", "(#)roundf((float)$0)"], "v")),
    (4, (RESIDUE, "v")),
    (8, (RESIDUE, "f")),
    (11, (LEAST, "vk")),
    (9, (GREATEST, "vk")),
    (2, (CLAMP, "vkk")),
    (5, (CLAMP, "vKK")),
    (1, (["fmax@(fmin@($0, $1), $2)", "__hmax(__hmin($0, $1), $2)"], "vkk")),
];

fn apply(format: Format, [wide, narrow]: Form, children: impl Into<Vec<Node>>) -> Node {
    let ty = Type::Float(format);
    let form = match format {
        Format::Single => wide.replace('@', "f"),
        Format::Double => wide.replace('@', ""),
        Format::Half | Format::Bfloat => narrow.replace('#', &ty.to_string()),
    };
    Node::value(ty, form, children)
}

/// Converts as a cast would. The 16-bit formats have direct conversions only with a few types.
fn convert(value: Node, format: Format) -> Node {
    let (from, to) = (value.ty().expect("it is a value"), Type::Float(format));
    let is_narrow = |ty: Type| ty.is_float() && ty.bits() == 16;
    let is_direct = from == to
        || (format == Format::Half && matches!(from, I32 | F64))
        || !(is_narrow(from) || is_narrow(to));
    if is_direct { value.cast(to) } else { value.cast(F32).cast(to) }
}

impl Generator {
    /// An operation on values that are at most `depth` deep.
    pub(super) fn float(&mut self, format: Format, depth: u32) -> Node {
        let ty = Type::Float(format);
        match self.rng.u32(..100) {
            0..5 => {
                let from = Type::Float(self.float_format());
                convert(self.value(from, depth.max(1)), format)
            }
            5..10 => {
                let from = self.convertible_integer();
                convert(self.value(from, depth), format)
            }
            10..14 => {
                let value = self.value(ty, depth);
                convert(self.truncated(value), format)
            }
            14..18 => {
                let letter = self.pick(&['f', 'v']);
                let bits = self.hole(Type::unsigned(ty.bits()), letter, depth);
                Node::value(ty, format!("{}($0)", format.bit_casts()[0]), [bits])
            }
            18..22 if ty.bits() > 16 => self.intrinsic(ty, depth),
            18..34 if ty.bits() == 16 => self.paired(format, depth),
            34 => self.sorting_network(format, depth),
            35 => self.arithmetic_with_zero(format, depth),
            _ => {
                let (form, letters) = self.weighted(OPERATORS);
                let mut node = apply(format, form, self.holes(ty, letters, depth));
                let whole = self.weighted(&[(4, "floor"), (2, "trunc"), (1, "rint"), (1, "ceil")]);
                node.form = node.form.replace('?', whole);
                if form == RESIDUE {
                    self.limit = Some((ty, format.encode(1.0)));
                }
                node
            }
        }
    }

    /// One of three values, after some of the exchanges that would sort them.
    fn sorting_network(&mut self, format: Format, depth: u32) -> Node {
        let mut wires = self.holes(Type::Float(format), "vkk", depth.saturating_sub(1));
        self.rng.shuffle(&mut wires);
        for low in [0, 1, 0].into_iter().take(self.rng.usize(2..=3)) {
            let pair = wires[low..low + 2].to_vec();
            wires[low] = apply(format, LEAST, pair.clone());
            wires[low + 1] = apply(format, GREATEST, pair);
        }
        wires.swap_remove(self.rng.usize(..3))
    }

    /// Two steps of arithmetic, the first on a zero and a bounded value. Compilers know so much of
    /// its result that they fold the second.
    fn arithmetic_with_zero(&mut self, format: Format, depth: u32) -> Node {
        let (ty, letters) = (Type::Float(format), self.pick(&["zf", "zf", "fz"]));
        let forms = [(1, SUM), (1, DIFFERENCE), (2, PRODUCT), (2, QUOTIENT)];
        let first = apply(format, self.weighted(&forms), self.holes(ty, letters, depth));
        apply(format, self.weighted(&forms), [first, self.hole(ty, 'k', depth.saturating_sub(1))])
    }

    /// A value with a bound, or from a smaller type. `whole` draws what it is made from.
    pub(super) fn bounded_float(
        &mut self,
        format: Format,
        whole: impl Fn(&mut Self, Type) -> Node,
    ) -> Node {
        let ty = Type::Float(format);
        let from = match self.rng.u32(..10) {
            0..6 => {
                let (form, bounds) =
                    self.weighted(&[(3, (LEAST, 1)), (3, (GREATEST, 1)), (1, (CLAMP, 2))]);
                let mut holes = vec![whole(self, ty)];
                holes.extend((0..bounds).map(|_| self.constant(ty)));
                return apply(format, form, holes);
            }
            6 => return apply(format, SIZE, [whole(self, ty)]),
            7 => Type::Float(self.float_format()),
            _ => self.convertible_integer(),
        };
        let value = whole(self, from);
        if !from.is_float() {
            let magnitude = from.bits() - u32::from(from.is_signed());
            self.limit = Some((ty, format.encode(ones(magnitude) as f64)));
        }
        convert(value, format)
    }

    /// clang has no routines for converting 128 bits on a GPU.
    fn convertible_integer(&mut self) -> Type {
        Some(self.integer_type()).filter(|ty| ty.bits() <= 64).unwrap_or(I32)
    }

    /// An operation that saturates, or has its own rounding.
    fn intrinsic(&mut self, ty: Type, depth: u32) -> Node {
        let (form, from, letters) = match ty {
            F32 => self.pick(&[
                ("__saturatef($0)", F32, "v"),
                ("__saturatef($0)", F32, "v"),
                ("__fadd_?($0, $1)", F32, "vk"),
                ("__fmul_?($0, $1)", F32, "vk"),
                ("__fdiv_?($0, $1)", F32, "vk"),
                ("__int2float_?($0)", I32, "v"),
                ("__ll2float_?($0)", I64, "v"),
                ("__double2float_?($0)", F64, "v"),
            ]),
            _ => self.pick(&[("__dadd_?($0, $1)", F64, "vk"), ("__dmul_?($0, $1)", F64, "vk")]),
        };
        let form = form.replace('?', self.pick(&["rz", "rd", "ru"]));
        Node::value(ty, form, self.holes(from, letters, depth))
    }

    /// The halves of an operation on two pairs of 16-bit floats, and the values for their holes.
    fn pair(&mut self, format: Format, depth: u32) -> ([String; 2], Vec<Node>) {
        let make = if format == Format::Half { "make_half2" } else { "make_bfloat162" };
        let function =
            self.weighted(&[(2, "__hadd2_rn"), (4, "__hmul2_rn"), (1, "__hmin2"), (1, "__hmax2")]);
        let halves =
            ["x", "y"].map(|half| format!("{function}({make}($0, $1), {make}($2, $3)).{half}"));
        let letters = self.pick(&["vkvk", "kvkv", "vKvv", "vvvK", "vzvv", "zvvk"]);
        (halves, self.holes(Type::Float(format), letters, depth.saturating_sub(1)))
    }

    /// A pair whose halves then meet.
    fn paired(&mut self, format: Format, depth: u32) -> Node {
        let ([low, high], holes) = self.pair(format, depth);
        let function = self.pick(&["__hsub_rn", "__hmul_rn"]);
        Node::value(Type::Float(format), format!("{function}({low}, {high})"), holes)
    }

    /// The bits of a pair.
    pub(super) fn word_of_pair(&mut self, depth: u32) -> Node {
        let format = self.weighted(&[(3, Format::Half), (2, Format::Bfloat)]);
        let (([low, high], holes), bits) = (self.pair(format, depth), format.bit_casts()[1]);
        Node::value(U32, format!("({bits}({low}) | (u32){bits}({high}) << 16)"), holes)
    }
}
