//! Draws expressions and programs.
//!
//! Back ends go wrong on idioms, which uniformly random trees almost never are. So trees are
//! shallow, and within one, subtrees, constants and bit positions tend to come again. Constants
//! lie at the ends of types, or of the values that they meet.

mod condition;
mod float;
mod integer;
mod program;

use fastrand::Rng;

use crate::interface::{Operand, Source};
use crate::kernel::{Case, Kernel};
use crate::tree::{Kind, Node};
use crate::types::{Format, Type, U32, ones};
use crate::values::{self, percent, pick, weighted};

const EXPRESSIONS_PER_KERNEL: usize = 16;
const MOST_OPERANDS: usize = 6;
/// The share of expressions, in percent, that come again with each operand in each form.
const VARIED: u32 = 5;

pub fn expressions(seed: u64, count: usize) -> Vec<Kernel> {
    let mut rng = Rng::with_seed(seed);
    // NVIDIA's headers for them take longer to compile than a hundred expressions.
    let has_narrow_floats = percent(&mut rng, 50);
    let mut cases = Vec::new();
    while cases.len() < count {
        let mut generator = Generator::new(rng.fork(), has_narrow_floats);
        let (ty, depth) = (generator.any_type(), weighted(&mut rng, &[(2, 1), (6, 2), (2, 3)]));
        let result = generator.operation(ty, depth);
        let case = generator.finish(Vec::new(), Vec::new(), result);
        if case.operands.is_empty() {
            continue;
        }
        if percent(&mut rng, VARIED) {
            cases.extend(variants(&mut rng, &case));
        }
        cases.push(case);
    }
    let kernel =
        |cases: &[Case]| Kernel { cases: cases.to_vec(), rounds: 32, restricted: seed_bit(cases) };
    cases[..count].chunks(EXPRESSIONS_PER_KERNEL).map(kernel).collect()
}

pub fn programs(seed: u64, count: usize) -> Vec<Kernel> {
    let mut rng = Rng::with_seed(seed);
    let has_narrow_floats = percent(&mut rng, 30);
    let kernel = |_| {
        let cases = vec![Generator::new(rng.fork(), has_narrow_floats).program()];
        Kernel { restricted: seed_bit(&cases), cases, rounds: 8 }
    };
    (0..count).map(kernel).collect()
}

fn seed_bit(cases: &[Case]) -> bool {
    cases[0].seed & 1 == 1
}

/// The case with each operand in turn in the two forms that it does not have, out of different in
/// each lane, the same in all, and constant.
fn variants(rng: &mut Rng, case: &Case) -> Vec<Case> {
    let mut variants = Vec::new();
    for (index, operand) in case.operands.iter().enumerate() {
        let mut moved = case.clone();
        moved.operands[index].source = match operand.source {
            Source::Table => continue,
            Source::Lane => uniform_source(rng),
            Source::Parameter | Source::Load(_) => Source::Lane,
        };
        variants.push(moved);
        if case.operands.len() > 1 {
            let mut fixed = case.clone();
            let constant = Node::constant(operand.ty, values::boundary(rng, operand.ty));
            fixed.result.rewrite(&mut |node| {
                let is_operand = |child: &Node| child.form == operand.name;
                let is_fixed = |child| is_operand(child) || Node::is_constant(child);
                // nvcc gets some operations on floats wrong when it computes them itself.
                if !(operand.ty.is_float() && node.children.iter().all(is_fixed)) {
                    let uses = node.children.iter_mut().filter(|child| is_operand(child));
                    uses.for_each(|child| *child = constant.clone());
                }
            });
            fixed.prune();
            variants.push(fixed);
        }
    }
    variants
}

fn uniform_source(rng: &mut Rng) -> Source {
    if rng.bool() { Source::Parameter } else { Source::Load(rng.usize(..4)) }
}

struct Generator {
    rng: Rng,
    has_narrow_floats: bool,
    /// The share of operands, in percent, that are the same in all lanes.
    uniform_share: u32,
    operands: Vec<Operand>,
    /// The values drawn lately, to be used again.
    recent: Vec<Node>,
    positions: Vec<u32>,
    /// The end of the range of the last value that had a known one, for a constant to test.
    limit: Option<(Type, u128)>,
    scope: program::Scope,
}

impl Generator {
    fn new(mut rng: Rng, has_narrow_floats: bool) -> Self {
        Self {
            uniform_share: weighted(&mut rng, &[(4, 0), (5, 45), (1, 100)]),
            rng,
            has_narrow_floats,
            operands: Vec::new(),
            recent: Vec::new(),
            positions: Vec::new(),
            limit: None,
            scope: program::Scope::default(),
        }
    }

    fn finish(mut self, helpers: Vec<Node>, body: Vec<Node>, result: Node) -> Case {
        let (helpers, body) = (Node::block(helpers), Node::block(body));
        let mut case =
            Case { operands: self.operands, helpers, body, result, seed: self.rng.u64(..) };
        case.prune();
        case
    }

    fn percent(&mut self, chance: u32) -> bool {
        percent(&mut self.rng, chance)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    fn weighted<T: Copy>(&mut self, choices: &[(u32, T)]) -> T {
        weighted(&mut self.rng, choices)
    }

    fn integer_type(&mut self) -> Type {
        let bits = self.weighted(&[(2, 8), (3, 16), (11, 32), (6, 64), (1, 128)]);
        Type::Integer { bits, signed: self.rng.bool() }
    }

    fn float_format(&mut self) -> Format {
        let narrow = u32::from(self.has_narrow_floats);
        let (half, bfloat) = ((3 * narrow, Format::Half), (2 * narrow, Format::Bfloat));
        self.weighted(&[(7, Format::Single), (3, Format::Double), half, bfloat])
    }

    fn any_type(&mut self) -> Type {
        if self.percent(42) { Type::Float(self.float_format()) } else { self.integer_type() }
    }

    /// A bit position within `ty`: often one that came before, or what that leaves of the type.
    fn position(&mut self, ty: Type) -> u32 {
        let (bits, earlier) = (ty.bits(), self.positions.last().copied());
        let position = match (earlier.filter(|earlier| *earlier < bits), self.rng.u32(..10)) {
            (Some(earlier), 0..5) => earlier,
            (Some(earlier), 5 | 6) => bits - earlier,
            _ => values::position(&mut self.rng, bits),
        };
        self.positions.push(position);
        position
    }

    fn again(&mut self, accept: impl Fn(&Node) -> bool) -> Option<Node> {
        let earlier: Vec<_> = self.recent.iter().rev().take(12).filter(|it| accept(it)).collect();
        self.rng.choice(earlier).cloned()
    }

    fn remember(&mut self, node: Node) -> Node {
        if node.size() < 10 {
            self.recent.push(node.clone());
        }
        node
    }

    fn constant(&mut self, ty: Type) -> Node {
        let is_constant = |node: &Node| matches!(node.kind, Kind::Constant(of, _) if of == ty);
        let limit = self.limit.take_if(|(of, _)| *of == ty).filter(|_| self.percent(70));
        let bits = match (limit, self.again(is_constant).map(|node| node.kind)) {
            (Some((_, limit)), _) if self.percent(30) => limit,
            (Some((_, limit)), _) => values::neighbour(&mut self.rng, ty, limit),
            (_, Some(Kind::Constant(_, bits))) if self.percent(30) => bits,
            (_, Some(Kind::Constant(_, bits))) if self.percent(25) => values::negated(ty, bits),
            _ if ty.is_float() && self.percent(1) => ones(ty.bits() - 1),
            _ => values::boundary(&mut self.rng, ty),
        };
        self.remember(Node::constant(ty, bits))
    }

    /// A value whose tree is at most `depth` operations deep.
    fn value(&mut self, ty: Type, depth: u32) -> Node {
        if self.percent(18)
            && let Some(earlier) = self.again(|node| node.ty() == Some(ty))
        {
            return earlier;
        }
        let node = if ty == Type::Bool || (depth > 0 && self.percent(85)) {
            self.operation(ty, depth.max(1))
        } else if self.percent(30) {
            self.narrowed(ty, 0)
        } else {
            self.leaf(ty)
        };
        self.remember(node)
    }

    fn operation(&mut self, ty: Type, depth: u32) -> Node {
        match ty {
            Type::Bool => self.condition(depth - 1),
            _ if self.percent(if ty.is_float() { 22 } else { 15 }) => self.selection(ty, depth - 1),
            Type::Integer { .. } => self.integer(ty, depth - 1),
            Type::Float(format) => self.float(format, depth - 1),
        }
    }

    /// A value of which the compiler knows that it has only part of its type's range.
    fn narrowed(&mut self, ty: Type, depth: u32) -> Node {
        let whole =
            |this: &mut Self, ty| if depth == 0 { this.leaf(ty) } else { this.value(ty, depth) };
        match ty {
            Type::Float(format) => self.bounded_float(format, whole),
            _ => self.field(ty, whole),
        }
    }

    fn leaf(&mut self, ty: Type) -> Node {
        if let Some(variable) = self.variable(ty) {
            return variable;
        }
        let source = match self.percent(self.uniform_share) {
            true => uniform_source(&mut self.rng),
            // Before RDNA 4, scalar loads take whole words, so these have paths of their own.
            false if ty.bits() < 32 && self.percent(20) => Source::Load(self.rng.usize(..4)),
            false => Source::Lane,
        };
        match self.operand(ty, source) {
            Some(name) => Node::value(ty, name, []),
            None => self.constant(ty),
        }
    }

    /// The name of a new operand, or of an old one once there are many.
    fn operand(&mut self, ty: Type, source: Source) -> Option<String> {
        if self.scope.is_helper {
            return None;
        }
        let is_table = source == Source::Table;
        let fits = |old: &&Operand| old.ty == ty && (old.source == Source::Table) == is_table;
        let old: Vec<_> = self.operands.iter().filter(fits).collect();
        if !old.is_empty() && self.rng.usize(..MOST_OPERANDS) < self.operands.len() - 1 {
            return self.rng.choice(old).map(|old| old.name.clone());
        }
        let name = format!("{}{}", if is_table { "table" } else { "x" }, self.operands.len());
        self.operands.push(Operand { name: name.clone(), ty, source, pinned: None });
        Some(name)
    }

    /// Values for the holes of a form, one for each letter.
    fn holes(&mut self, ty: Type, letters: &str, depth: u32) -> Vec<Node> {
        let mut holes: Vec<_> =
            letters.chars().map(|letter| self.hole(ty, letter, depth)).collect();
        // The producer would compute an operation on constants itself.
        if holes.iter().all(Node::is_constant) {
            holes[0] = self.leaf(ty);
        }
        holes
    }

    /// The letters are:
    ///
    /// - `v`: any value of the type
    /// - `k`: as often as not, a constant
    /// - `K`: a constant
    /// - `z`: a zero of either sign, such as pads a vector
    /// - `f`: a narrowed value
    /// - `g`: any of those
    /// - `c`: a condition
    /// - `n`: a `u32` that counts bits of the type
    fn hole(&mut self, ty: Type, letter: char, depth: u32) -> Node {
        match letter {
            'K' => self.constant(ty),
            'z' if self.rng.bool() => Node::constant(ty, values::negated(ty, 0)),
            'z' => Node::constant(ty, 0),
            'k' if self.percent(55) => self.constant(ty),
            'g' if self.percent(25) => self.constant(ty),
            'g' if self.percent(55) => self.narrowed(ty, 0),
            'v' | 'k' | 'g' => self.value(ty, depth),
            'f' => self.narrowed(ty, depth.saturating_sub(1)),
            'c' => self.value(Type::Bool, depth),
            'n' if self.percent(75) => Node::constant(U32, self.position(ty).into()),
            'n' => self.value(U32, depth.saturating_sub(1)),
            _ => unreachable!("no hole is called {letter}"),
        }
    }

    /// A choice between two values, either of which may be loaded only if it is chosen.
    fn selection(&mut self, ty: Type, depth: u32) -> Node {
        let condition = match self.percent(65) {
            true => self.comparison(ty, depth),
            false => self.value(Type::Bool, depth),
        };
        let loads = self.percent(18);
        let mut arm = || {
            let compared = condition.children.iter().filter(|node| node.ty() == Some(ty));
            match self.rng.choice(compared.collect::<Vec<_>>()) {
                _ if loads && self.percent(70) => self.load(ty),
                Some(compared) if self.percent(45) => compared.clone(),
                _ => self.hole(ty, 'k', depth),
            }
        };
        let (chosen, other) = (arm(), arm());
        // That macro lets the CPU see both values, which it cannot if one is loaded.
        let is_macro = ty.is_float() && !format!("{chosen}{other}").contains("READ");
        let form = if is_macro { "CHOOSE($0, $1, $2)" } else { "($0 ? $1 : $2)" };
        Node::value(ty, form, [condition, chosen, other])
    }

    fn load(&mut self, ty: Type) -> Node {
        let element = if ty.is_float() || self.percent(75) { ty } else { self.integer_type() };
        let Some(table) = self.operand(element, Source::Table) else { return self.leaf(ty) };
        let (form, holes) = match self.rng.u32(..5) {
            0..3 => (format!("READ({table}, {})", self.pick(&[0, 0, 1, 3, 31])), vec![]),
            3 => (format!("READ({table}, $0 & 31)"), vec![self.value(U32, 0)]),
            _ => {
                let holes = vec![self.value(U32, 0), self.constant(element)];
                (format!("($0 < 32 ? READ({table}, $0) : $1)"), holes)
            }
        };
        let loaded = Node::value(element, form, holes).cast(ty);
        if self.percent(65) {
            return loaded;
        }
        self.recent.push(loaded);
        let used = self.operation(ty, 1);
        // Outside its branch, the load would always run.
        self.recent.retain(|node| !node.to_string().contains(&table));
        used
    }
}
