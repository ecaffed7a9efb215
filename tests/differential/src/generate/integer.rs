//! Operations that give an integer.

use super::Generator;
use crate::tree::Node;
use crate::types::{F32, F64, Format, I32, I64, Type, U32, U64, ones};

/// Weights, forms and the letters of their holes. [`spell`] explains `%` and `@`.
type Forms = &'static [(u32, (&'static str, &'static str))];

const OPERATORS: Forms = &[
    (12, ("%0 + %1", "vk")),
    (7, ("%0 - %1", "kv")),
    (6, ("%0 * %1", "vk")),
    (4, ("%0 * %1", "ff")),
    (5, ("%0 * %1 + %2", "ffv")),
    (2, ("%0 * %1 + %2", "vkk")),
    (2, ("%0 + %1 + %2", "vvk")),
    (4, ("%0 + $1", "vc")),
    (2, ("%0 - $1", "vc")),
    (2, ("%0 + %1 + $2", "vvc")),
    (1, ("%0 - %1 - $2", "vvc")),
    (1, ("-%0", "v")),
    (1, ("-(@U)$0", "c")),
    (3, ("(@U)$0", "c")),
    (9, ("$0 & $1", "vk")),
    (9, ("$0 | $1", "vk")),
    (7, ("$0 ^ $1", "vk")),
    (2, ("~$0", "v")),
    (2, ("($0 & $2) | ($1 & ~$2)", "vvk")),
    (8, ("%0 << ($1 & @M)", "vn")),
    (10, ("$0 >> ($1 & @M)", "vn")),
    (1, ("$1 <= @M ? %0 << $1 : 0", "vn")),
    (1, ("$0 >> ($1 < @M ? $1 : @M)", "vn")),
    (1, ("$0 & (((@U)1 << ($1 & @M)) - 1)", "vn")),
    (2, ("(@B)$0 >> ($1 & @M) | %0 << (-$1 & @M)", "vn")),
    (4, ("$0 < $1 ? $0 : $1", "vk")),
    (4, ("$0 > $1 ? $0 : $1", "vk")),
    (3, ("$0 < $1 ? $1 : $0 > $2 ? $2 : $0", "vkk")),
    (1, ("$0 < 0 ? -%0 : %0", "v")),
    (1, ("$0 < $1 ? %1 - %0 : %0 - %1", "vv")),
    (1, ("$0 > $1 ? %0 - %1 : 0", "vk")),
    (1, ("(@T)(%0 + %1) < $0 ? ~(@U)0 : %0 + %1", "vk")),
    (2, ("$1 > 0 ? $0 / $1 : $0", "gg")),
    (2, ("$1 > 0 ? $0 / $1 : $0", "vf")),
    (2, ("$1 > 0 ? $0 % $1 : $0", "gg")),
    (1, ("$1 > 0 ? $0 % $1 : $0", "vf")),
    (2, ("$1 != 0 && $1 != (@T)-1 ? $0 / $1 : 0", "gg")),
    (1, ("$1 != 0 && $1 != (@T)-1 ? $0 % $1 : 0", "gg")),
];

/// Weights and forms of the operators that take any two values.
const JOINS: &[(u32, &str)] = &[
    (3, "$0 | $1"),
    (3, "$0 & $1"),
    (2, "$0 ^ $1"),
    (2, "%0 + %1"),
    (2, "%0 - %1"),
    (1, "%0 * %1"),
];

const FUNCTIONS_32: Forms = &[
    (1, ("__popc($0)", "v")),
    (1, ("__clz($0)", "v")),
    (1, ("__ffs($0)", "v")),
    (1, ("__brev($0)", "v")),
    (1, ("__mulhi($0, $1)", "gg")),
    (1, ("__umulhi($0, $1)", "gg")),
    (1, ("__umul24($0, $1)", "vk")),
    (1, ("__sad($0, $1, $2)", "ggk")),
    (1, ("__usad($0, $1, $2)", "ggk")),
    (1, ("__funnelshift_l($0, $1, $2)", "vkn")),
    (1, ("__funnelshift_r($0, $1, $2)", "vkn")),
    (1, ("__byte_perm($0, $1, $2 & 0x7777)", "vkv")),
    (4, ("__byte_perm($0, $1, @S)", "vk")),
];

const FUNCTIONS_64: Forms = &[
    (1, ("__popcll($0)", "v")),
    (1, ("__clzll($0)", "v")),
    (1, ("__ffsll($0)", "v")),
    (1, ("__brevll($0)", "v")),
    (1, ("__mul64hi($0, $1)", "gg")),
    (1, ("__umul64hi($0, $1)", "gg")),
];

/// Fills in a form. `@T` is the type, `@B` its unsigned twin, `@U` the type in which it wraps, and
/// `@M` its highest bit's number. `%0` is `$0` as a `@U`.
pub fn spell(ty: Type, form: &str) -> String {
    let widened = if ty == ty.wrapping() { "$" } else { "(@U)$" };
    let form = (0..3).fold(form.to_owned(), |form, hole| {
        form.replace(&format!("%{hole}"), &format!("{widened}{hole}"))
    });
    form.replace("@T", &ty.to_string())
        .replace("@B", &Type::unsigned(ty.bits()).to_string())
        .replace("@U", &ty.wrapping().to_string())
        .replace("@M", &(ty.bits() - 1).to_string())
}

fn apply(ty: Type, form: &str, children: impl Into<Vec<Node>>) -> Node {
    let cast = if ty == ty.wrapping() { "" } else { "(@T)" };
    Node::value(ty, spell(ty, &format!("{cast}({form})")), children)
}

impl Generator {
    /// An operation on values that are at most `depth` deep.
    pub(super) fn integer(&mut self, ty: Type, depth: u32) -> Node {
        match self.rng.u32(..100) {
            0..7 => {
                let from = self.integer_type();
                self.value(from, depth.max(1)).cast(ty)
            }
            7..11 => self.narrowed(ty, depth),
            11..16 => self.integer_of_float(depth).cast(ty),
            16..24 => self.packed(ty, depth),
            24..26 if ty.bits() >= 32 => self.sum_of_parts(ty),
            26..30 if ty.bits() <= 64 => self.through_wider_type(ty, depth),
            30..38 if matches!(ty.bits(), 32 | 64) => {
                let (form, letters) =
                    self.weighted(if ty.bits() == 32 { FUNCTIONS_32 } else { FUNCTIONS_64 });
                let form = form.replace("@S", &format!("{:#x}", self.rng.u16(..) & 0x7777));
                Node::value(ty, format!("({ty}){form}"), self.holes(ty, letters, depth))
            }
            38..47 => self.with_shared_operand(ty, depth),
            47..54 if ty.bits() == 32 && self.has_narrow_floats => {
                self.word_of_pair(depth).cast(ty)
            }
            _ => {
                let (form, letters) = self.weighted(OPERATORS);
                apply(ty, form, self.holes(ty, letters, depth))
            }
        }
    }

    /// An operation on a value and on another operation on it, as in `(a | b) - a`. A back end folds
    /// less into a value that has two uses.
    fn with_shared_operand(&mut self, ty: Type, depth: u32) -> Node {
        let letter = self.pick(&['f', 'f', 'v']);
        let (shared, other) = (self.hole(ty, letter, depth), self.hole(ty, 'k', depth));
        let mut join = |mut operands: [Node; 2]| {
            self.rng.shuffle(&mut operands);
            apply(ty, self.weighted(JOINS), operands)
        };
        let inner = join([shared.clone(), other]);
        join([inner, shared])
    }

    /// Some bits of a value, among zeros, ones or copies of their sign. `whole` draws the value.
    pub(super) fn field(&mut self, ty: Type, whole: impl Fn(&mut Self, Type) -> Node) -> Node {
        let field = self.extended_bits(ty, whole);
        if self.percent(20) { apply(ty, "~$0", [field]) } else { field }
    }

    fn extended_bits(&mut self, ty: Type, whole: impl Fn(&mut Self, Type) -> Node) -> Node {
        if ty.bits() > 8 && self.percent(35) {
            let bits = 8 << self.rng.u32(..ty.bits().ilog2() - 3);
            let narrower = Type::Integer { bits, signed: self.rng.bool() };
            let value = whole(self, narrower);
            self.limit = Some((ty, ones(narrower.bits() - u32::from(narrower.is_signed()))));
            return value.cast(ty);
        }
        let within = if ty.bits() > 32 && self.percent(50) { U32 } else { ty };
        let (value, width) = (whole(self, within), self.position(within));
        let (mask, rest) = (Node::constant(within, ones(width)), within.bits() - width);
        let field = match self.rng.u32(..10) {
            0..5 => apply(within, "$0 & $1", [value, mask]),
            5 | 6 => apply(within, &format!("$0 >> {rest}"), [value]),
            7 | 8 => apply(within, &format!("(@T)(%0 << {rest}) >> {rest}"), [value]),
            _ => apply(within, &format!("$0 >> {} & $1", self.position(within)), [value, mask]),
        };
        self.limit = Some((ty, ones(width)));
        field.cast(ty)
    }

    /// Values that are shifted or masked, and put together.
    fn packed(&mut self, ty: Type, depth: u32) -> Node {
        let join = self.weighted(&[(6, "$0 | $1"), (1, "%0 + %1"), (1, "$0 ^ $1")]);
        let count = self.weighted(&[(6, 2), (1, 3), (1, 4)]);
        let piece = |_| {
            let (value, place) = (self.value(ty, depth.saturating_sub(1)), self.position(ty));
            match self.rng.u32(..8) {
                0 | 1 => apply(ty, &format!("%0 << {place}"), [value]),
                2 | 3 => apply(ty, &format!("$0 >> {place}"), [value]),
                4 => apply(ty, "$0 & $1", [value, self.constant(ty)]),
                5 => apply(ty, &format!("%0 << {place}"), [self.narrowed(ty, 0)]),
                6 => apply(ty, &format!("$0 >> {place} & $1"), [value, self.constant(ty)]),
                _ => self.narrowed(ty, 0),
            }
        };
        (0..count).map(piece).reduce(|a, b| apply(ty, join, [a, b])).expect("there are pieces")
    }

    /// Takes two words apart into bytes or halves, combines those in pairs, and adds the results
    /// up, now and then with another operator.
    ///
    /// That is never a subtraction. It would leave a sum of the products of bytes 0 and 2, for
    /// which nvcc 12 and 13 write a wrong `dp2a`. They also add to a 64-bit sum in the 32 bits of one.
    fn sum_of_parts(&mut self, ty: Type) -> Node {
        let bits = self.weighted(&[(3, 8), (1, 16)]);
        let part_type = Type::Integer { bits, signed: self.rng.bool() };
        let words = [self.leaf(U32), self.leaf(U32)];
        let pair = self.weighted(&[(4, "%0 * %1"), (1, "$0 < $1 ? %1 - %0 : %0 - %1")]);
        let mut sum = self.percent(50).then(|| self.leaf(ty));
        for index in 0..self.rng.u32(2..=32 / bits) {
            let form = format!("({ty})({part_type})($0 >> {})", index * bits);
            let term = apply(ty, pair, words.clone().map(|word| Node::value(ty, &form, [word])));
            let join =
                self.weighted(&[(9, "%0 + %1"), (1, "$0 & $1"), (1, "$0 ^ $1"), (1, "$0 | $1")]);
            sum = Some(match sum {
                Some(sum) => apply(ty, join, [sum, term]),
                None => term,
            });
        }
        let sum = sum.expect("there are parts");
        if ty.bits() > 32 { Node::value(ty, "KEEP_WIDE($0)", [sum]) } else { sum }
    }

    /// A sum or product in twice the width, of which the upper part is kept, or what fits.
    fn through_wider_type(&mut self, ty: Type, depth: u32) -> Node {
        let (bits, signed) = (ty.bits(), ty.is_signed());
        let wide = Type::Integer { bits: 2 * bits, signed };
        let (form, letters) = self.pick(&[
            ("%0 * %1", "gg"),
            ("%0 * %1 + %2", "ggv"),
            ("%0 + %1", "vk"),
            ("%0 - %1", "vk"),
            ("%0 + %1 + %2", "vvv"),
        ]);
        let operands = self.holes(ty, letters, depth).into_iter().map(|value| value.cast(wide));
        let exact = apply(wide, form, operands.collect::<Vec<_>>());
        let highest = ones(bits - u32::from(signed));
        let lowest = if signed { !highest & ones(2 * bits) } else { 0 };
        let [lowest, highest] = [lowest, highest].map(|limit| Node::constant(wide, limit));
        let kept = match self.rng.u32(..4) {
            0 => apply(wide, "$0 < $1 ? $1 : $0 > $2 ? $2 : $0", [exact, lowest, highest]),
            1 => apply(wide, &format!("$0 >> {}", self.position(ty)), [exact]),
            _ => apply(wide, &format!("$0 >> {bits}"), [exact]),
        };
        kept.cast(ty)
    }

    /// An integer of any type up to 64 bits.
    pub(super) fn integer_of_float(&mut self, depth: u32) -> Node {
        let format = self.float_format();
        let value = self.value(Type::Float(format), depth);
        if self.percent(20) {
            let ty = Type::unsigned(Type::Float(format).bits());
            return Node::value(ty, format!("({ty}){}($0)", format.bit_casts()[1]), [value]);
        }
        self.truncated(value)
    }

    pub(super) fn truncated(&mut self, value: Node) -> Node {
        let from = if value.ty() == Some(Type::Float(Format::Double)) { F64 } else { F32 };
        let value = value.cast(from);
        if self.percent(65) {
            let (ty, name) = self.weighted(&[
                (3, (I32, "int")),
                (3, (U32, "uint")),
                (1, (I64, "ll")),
                (1, (U64, "ull")),
            ]);
            let rounding = self.pick(&["rz", "rz", "rn", "rd", "ru"]);
            return Node::value(ty, format!("__{from}2{name}_{rounding}($0)"), [value]);
        }
        // A cast is defined only within the range.
        let (bits, signed) = (self.pick(&[8, 16, 32, 32, 64]), self.rng.bool());
        let ty = Type::Integer { bits, signed };
        let above = format!("0x1p{}f", bits - u32::from(signed));
        let below = if signed { format!("-{above}") } else { "-1".to_owned() };
        Node::value(ty, format!("($0 > {below} && $0 < {above} ? ({ty})$0 : ({ty})0)"), [value])
    }
}
