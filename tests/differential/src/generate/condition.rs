//! Conditions.

use super::Generator;
use crate::tree::Node;
use crate::types::Type;

const RELATIONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

const INTEGER_TESTS: &[(u32, (&str, &str))] = &[
    (3, ("($0 & $1) != 0", "vk")),
    (1, ("($0 & $1) == $1", "vk")),
    (1, ("($0 >> ($1 & @M) & 1) != 0", "vn")),
    (2, ("$0 < 0", "v")),
    (2, ("$0 == 0", "v")),
    // Carries and overflows.
    (5, ("(@T)(%0 + %1) < $0", "vk")),
    (2, ("(@T)(%0 - %1) > $0", "vk")),
    (1, ("(@T)~$0 < $1", "vv")),
    (1, ("(@T)(($0 ^ (%0 + %1)) & ($1 ^ (%0 + %1))) >> @M != 0", "vk")),
];

impl Generator {
    pub(super) fn condition(&mut self, depth: u32) -> Node {
        if self.percent(22) {
            let form = self.pick(&["($0 && $1)", "($0 || $1)", "($0 != $1)", "($0 && !$1)"]);
            return Node::value(Type::Bool, form, self.holes(Type::Bool, "cc", depth));
        }
        let recent = self.again(|node| node.ty() != Some(Type::Bool)).and_then(|node| node.ty());
        let ty = recent.filter(|_| self.percent(70)).unwrap_or_else(|| self.any_type());
        self.comparison(ty, depth)
    }

    /// A condition whose children are values of `ty`.
    pub(super) fn comparison(&mut self, ty: Type, depth: u32) -> Node {
        let (first, second) = (self.pick(&RELATIONS), self.pick(&RELATIONS));
        let join = self.pick(&["&&", "||"]);
        let (form, letters) = match self.rng.u32(..20) {
            0..6 if !ty.is_float() => {
                let (form, letters) = self.weighted(INTEGER_TESTS);
                (super::integer::spell(ty, form), letters)
            }
            0 => (self.pick(&["$0 != $0", "$0 == $0"]).to_owned(), "v"),
            1 => (format!("$0 != $0 || $0 {first} $1"), "vk"),
            2 => ("$0 != $0 || $1 != $1".to_owned(), "vv"),
            // A value is below another, above it, equal to it or none of these. Any two may count.
            3..8 => {
                let outcomes = ["$0 < $1", "$0 > $1", "$0 == $1"];
                let left_out = self.rng.usize(..3);
                (
                    format!("{} || {}", outcomes[(left_out + 1) % 3], outcomes[(left_out + 2) % 3]),
                    "vk",
                )
            }
            8..11 => (format!("$0 {first} $1 {join} $0 {second} $2"), "vkk"),
            11 => (format!("$0 {first} $2 {join} $1 {first} $2"), "vvk"),
            _ => (format!("$0 {first} $1"), "vk"),
        };
        let negation = if self.percent(20) { "!" } else { "" };
        Node::value(Type::Bool, format!("{negation}({form})"), self.holes(ty, letters, depth))
    }
}
