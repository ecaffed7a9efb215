//! Programs: statements over local variables, arrays and a struct, with functions that they call.
//!
//! Every variable starts as zero, every index is masked, and every loop counts to a small bound.

use super::Generator;
use crate::kernel::Case;
use crate::tree::{Kind, Node};
use crate::types::{Type, U32, U64};

/// A variable or a member, or an array of them.
#[derive(Clone)]
struct Place {
    name: String,
    ty: Type,
    /// A power of two.
    length: Option<u32>,
}

#[derive(Clone)]
struct Function {
    name: String,
    result: Type,
    parameters: [Type; 2],
    /// What its last parameter points to.
    pointee: Type,
}

/// What the function that is being drawn can refer to.
#[derive(Default)]
pub struct Scope {
    /// A helper cannot see the operands.
    pub is_helper: bool,
    result: Option<Type>,
    places: Vec<Place>,
    counters: Vec<String>,
    definitions: Vec<Node>,
    record: String,
    loops: u32,
    /// These stay from one function to the next.
    members: Vec<Place>,
    functions: Vec<Function>,
    names: u32,
}

fn statement(form: impl Into<String>, children: impl Into<Vec<Node>>) -> Node {
    Node::new(Kind::Statement, form, children)
}

impl Place {
    fn declaration(&self) -> String {
        let length = self.length.map(|length| format!("[{length}]")).unwrap_or_default();
        format!("{} {}{length}", self.ty, self.name)
    }
}

impl Generator {
    pub(super) fn program(mut self) -> Case {
        self.scope.members = (0..self.rng.u32(2..5)).map(|_| self.new_place("m", 20)).collect();
        let members: String = self.scope.members.iter().map(|m| m.declaration() + "; ").collect();
        let record = format!("struct Record {{ {members}}};");
        let mut helpers = vec![Node::new(Kind::Definition("Record".into()), record, [])];
        helpers.extend((0..self.rng.u32(..3)).map(|_| self.helper()));

        let record = self.name("r");
        self.enter(U64, &record);
        self.define(&record, &format!("Record {record}"));
        self.define("hash", "u64 hash");
        let mut places: Vec<_> = (0..self.rng.u32(2..5)).map(|_| self.local()).collect();
        places.append(&mut self.scope.places);
        let mut body = self.initialise(places);
        body.extend((0..self.rng.u32(3..7)).map(|_| self.statement(3)));
        for place in self.scope.places.clone() {
            body.push(self.digest(&place));
        }
        body.splice(0..0, self.scope.definitions.drain(..));
        self.finish(helpers, body, Node::value(U64, "hash", []))
    }

    fn name(&mut self, letter: &str) -> String {
        self.scope.names += 1;
        format!("{letter}{}", self.scope.names)
    }

    fn new_place(&mut self, letter: &str, array_chance: u32) -> Place {
        let length = self.percent(array_chance).then(|| self.pick(&[2, 4, 4, 8, 32]));
        // Variables of one type can feed each other.
        let known = self.rng.choice(&self.scope.places).map(|place| place.ty);
        let ty = known.filter(|_| self.percent(40)).unwrap_or_else(|| self.any_type());
        Place { name: self.name(letter), ty, length }
    }

    fn define(&mut self, name: &str, declaration: &str) {
        let kind = Kind::Definition(name.into());
        self.scope.definitions.push(Node::new(kind, format!("{declaration} = {{}};"), []));
    }

    /// Starts a function that has a `Record` of this name.
    fn enter(&mut self, result: Type, record: &str) {
        let member = |m: &Place| Place { name: format!("{record}.{}", m.name), ..*m };
        let scope = &mut self.scope;
        scope.places = scope.members.iter().map(member).collect();
        (scope.result, scope.record, scope.is_helper) = (Some(result), record.into(), false);
        scope.counters.clear();
        self.recent.clear();
    }

    fn local(&mut self) -> Place {
        let place = self.new_place("v", 25);
        self.define(&place.name, &place.declaration());
        place
    }

    /// Gives places their first values, and only then lets other statements read them.
    fn initialise(&mut self, places: Vec<Place>) -> Vec<Node> {
        let first = |place: &Place| {
            let value = self.leaf(place.ty);
            self.assign(place, value)
        };
        let statements = places.iter().map(first).collect();
        self.scope.places.extend(places);
        statements
    }

    fn helper(&mut self) -> Node {
        let [result, first, second, pointee] = [(); 4].map(|()| self.any_type());
        let [name, record, a, b, pointer] =
            ["f", "r", "a", "a", "p"].map(|letter| self.name(letter));
        self.enter(result, &record);
        self.scope.is_helper = true;
        let parameters =
            [(a.clone(), first), (b.clone(), second), (format!("(*{pointer})"), pointee)];
        self.scope.places.extend(parameters.map(|(name, ty)| Place { name, ty, length: None }));
        let places = (0..self.rng.u32(..2)).map(|_| self.local()).collect();
        let mut body = self.initialise(places);
        body.extend((0..self.rng.u32(1..4)).map(|_| self.statement(1)));
        body.splice(0..0, self.scope.definitions.drain(..));
        let form = format!(
            "__device__ {} {result} {name}({first} {a}, {second} {b}, Record {}{record}, \
             {pointee} *{pointer}) {{\n$0return $1;\n}}",
            self.pick(&["__noinline__", "__noinline__", "inline"]),
            self.pick(&["", "&"]),
        );
        let children = [Node::block(body), self.value(result, 2)];
        let function =
            Function { name: name.clone(), result, parameters: [first, second], pointee };
        self.scope.functions.push(function);
        Node::new(Kind::Definition(name), form, children)
    }

    /// Reads a variable, unless this is no program or an operand should be read.
    pub(super) fn variable(&mut self, ty: Type) -> Option<Node> {
        if self.scope.places.is_empty() || (!self.scope.is_helper && self.percent(20)) {
            return None;
        }
        if !ty.is_float() && !self.scope.counters.is_empty() && self.percent(15) {
            return Some(Node::value(U32, self.rng.choice(&self.scope.counters)?, []).cast(ty));
        }
        let is_castable = |from: Type| !from.is_float() && !ty.is_float();
        let place = self.place(|from| from == ty).or_else(|| self.place(is_castable))?;
        Some(self.element(&place).cast(ty))
    }

    fn place(&mut self, accept: impl Fn(Type) -> bool) -> Option<Place> {
        let places: Vec<_> = self.scope.places.iter().filter(|place| accept(place.ty)).collect();
        self.rng.choice(places).cloned()
    }

    fn element(&mut self, place: &Place) -> Node {
        let Some(length) = place.length else { return Node::value(place.ty, &place.name, []) };
        let index = match self.rng.u32(..4) {
            0 => Node::constant(U32, self.rng.u32(..length).into()),
            1 => self.again(|node| node.ty() == Some(U32)).unwrap_or(Node::constant(U32, 0)),
            _ => self.leaf(U32),
        };
        Node::value(place.ty, format!("{}[$0 & {}]", place.name, length - 1), [index])
    }

    /// The place is no hole of its own, since only some values can be assigned to.
    fn assign(&mut self, place: &Place, value: Node) -> Node {
        let Node { form, mut children, .. } = self.element(place);
        let form = format!("{form} = ${};", children.len());
        children.push(value);
        statement(form, children)
    }

    /// Mixes a place into the result, with every NaN as the same number.
    fn digest(&mut self, place: &Place) -> Node {
        let (start, element) = match place.length {
            Some(_) => (format!("for (auto element : {}) ", place.name), "element"),
            None => (String::new(), &*place.name),
        };
        let bits = match place.ty {
            Type::Float(format) => {
                format!("({element} != {element} ? 1 : (u64){}({element}))", format.bit_casts()[1])
            }
            ty if ty.bits() == 128 => format!("(u64){element} + 3 * (u64)({element} >> 64)"),
            _ => format!("(u64){element}"),
        };
        statement(format!("{start}hash = hash * 33 + {bits};"), [])
    }

    fn block(&mut self, depth: u32) -> Node {
        let count = self.weighted(&[(5, 1), (4, 2), (1, 3)]);
        Node::block((0..count).map(|_| self.statement(depth)).collect())
    }

    fn test(&mut self) -> Node {
        self.value(Type::Bool, 1)
    }

    fn statement(&mut self, depth: u32) -> Node {
        let inner = depth.saturating_sub(1);
        match self.rng.u32(..100) {
            0..8 if depth > 0 => statement("if ($0) {\n$1}", [self.test(), self.block(inner)]),
            8..20 if depth > 0 => {
                let children = [self.test(), self.block(inner), self.block(inner)];
                statement("if ($0) {\n$1} else {\n$2}", children)
            }
            20..32 if depth > 0 => self.counted_loop(inner),
            32..37 if depth > 0 => self.switch(inner),
            37..42 if depth > 0 => self.tangle(inner.min(1)),
            42..54 if self.scope.loops > 0 => {
                let form = self.pick(&["if ($0) break;", "if ($0) continue;"]);
                Node::new(Kind::Jump, form, [self.test()])
            }
            54..56 if depth < 2 => {
                let result = self.scope.result.expect("statements are in a function");
                statement("if ($0) return $1;", [self.test(), self.value(result, 1)])
            }
            56..66 if !self.scope.functions.is_empty() => self.call(),
            _ => self.assignment(),
        }
    }

    fn assignment(&mut self) -> Node {
        let place = self.place(|_| true).expect("every function has a record");
        let value = match self.rng.u32(..10) {
            0 => self.load(place.ty),
            1 | 2 => self.value(place.ty, 0),
            3..8 => self.operation(place.ty, 1),
            _ => self.operation(place.ty, 2),
        };
        self.assign(&place, value)
    }

    fn call(&mut self) -> Node {
        let function = self.rng.choice(&self.scope.functions).expect("there is one").clone();
        let [result, pointee] = [function.result, function.pointee].map(|ty| {
            let name = self.name("v");
            let place = Place { name, ty, length: None };
            let known = self.place(|known| known == ty).filter(|known| known.length.is_none());
            known.unwrap_or_else(|| {
                self.define(&place.name, &place.declaration());
                self.scope.places.push(place.clone());
                place
            })
        });
        let (name, record) = (function.name, &self.scope.record);
        let form = format!("{} = {name}($0, $1, {record}, &{});", result.name, pointee.name);
        statement(form, function.parameters.map(|ty| self.value(ty, 1)))
    }

    fn counter(&mut self) -> String {
        let counter = self.name("n");
        self.define(&counter, &format!("u32 {counter}"));
        self.scope.counters.push(counter.clone());
        counter
    }

    fn counted_loop(&mut self, depth: u32) -> Node {
        let (n, bound) = (self.counter(), self.rng.u32(2..7));
        let hint = if self.percent(70) { "#pragma unroll 1\n" } else { "" };
        let (form, control) = match self.rng.u32(..3) {
            0 => {
                (format!("{hint}for ({n} = 0; {n} < ($0 & 7); {n}++) {{\n$1}}"), self.value(U32, 0))
            }
            1 => (format!("{hint}for ({n} = 0; {n} < {bound} && $0; {n}++) {{\n$1}}"), self.test()),
            _ => {
                (format!("{n} = 0;\n{hint}do {{\n$1}} while (++{n} < {bound} && $0);"), self.test())
            }
        };
        self.scope.loops += 1;
        let body = self.block(depth);
        self.scope.loops -= 1;
        statement(form, [control, body])
    }

    fn switch(&mut self, depth: u32) -> Node {
        let (mut form, mut children) = ("switch ($0 & 7) {\n".to_owned(), vec![self.value(U32, 0)]);
        let mut labels: Vec<_> = (0..7).map(|value| format!("case {value}")).collect();
        labels.push("default".into());
        self.rng.shuffle(&mut labels);
        for label in &labels[..self.rng.usize(2..6)] {
            let end = if self.percent(70) { "break;\n" } else { "" };
            form += &format!("{label}:;\n${}{end}", children.len());
            children.push(Node::block(vec![self.statement(depth)]));
        }
        statement(form + "}", children)
    }

    /// Blocks that jump to each other, which makes loops with several entries.
    fn tangle(&mut self, depth: u32) -> Node {
        let n = self.counter();
        let labels: Vec<_> = (0..self.rng.u32(2..4)).map(|_| self.name("l")).collect();
        let entry = &labels[self.rng.usize(1..labels.len())];
        let mut form = format!("{n} = 0;\nif ($0) goto {entry};");
        let mut children = vec![self.test()];
        for (index, label) in labels.iter().enumerate() {
            form += &format!("\n{label}:;\n${}", children.len());
            children.push(Node::block(vec![self.statement(depth)]));
            let is_last = index + 1 == labels.len();
            if is_last || self.rng.bool() {
                let target = &labels[if is_last { 0 } else { self.rng.usize(..labels.len()) }];
                form += &format!("if (++{n} < 6 && ${}) goto {target};", children.len());
                children.push(self.test());
            }
        }
        statement(form, children)
    }
}
