//! Branches, loops and calls.

use super::Writer;
use crate::expression::{Expression, Variable};
use crate::facts::Fact;
use crate::program::{Body, Branch, Leave, LoopStyle, Site, Via};

impl Writer<'_> {
    pub fn branch(self, site: Site, branch: &Branch) -> String {
        let arm = |arm: &Vec<Body>| {
            let meetings =
                branch.meetings.iter().map(|it| self.statement(it)).chain([String::new()]);
            arm.iter().zip(meetings).map(|(body, meeting)| self.body(body) + &meeting).collect()
        };
        let (selector, arms): (_, Vec<String>) =
            (&branch.selector, branch.arms.iter().map(arm).collect());
        let choice = match &arms[..] {
            [no, yes] if no.is_empty() => format!("if ({selector}) {{\n{yes}}}\n"),
            [no, yes] => format!("if ({selector}) {{\n{yes}}} else {{\n{no}}}\n"),
            _ => {
                let case = |(number, arm)| format!("if (arm == {number}) {{\n{arm}}}");
                let cases: Vec<_> = arms.iter().enumerate().map(case).collect();
                format!("{{\nu32 arm = {selector};\n{}\n}}\n", cases.join(" else "))
            }
        };
        if branch.ballot.is_none() {
            return choice;
        }
        // The mask may be the outer `peers`.
        format!(
            "{{
            u32 voters = {}, ayes = __ballot_sync(voters, {selector});
            u32 peers = {selector} ? ayes : voters & ~ayes;
            {choice}}}\n",
            self.fact(site, Fact::Mask)
        )
    }

    pub fn repeat(self, site: Site, trips: &Expression, style: &LoopStyle, body: &Body) -> String {
        let i = Variable::Counter(site.loops);
        let is_in_function = self.is_in_function || matches!(style, LoopStyle::Recursive(_));
        let body = Self { is_in_function, ..self }.body(body);
        match style {
            LoopStyle::Plain { is_unrolled } => {
                let pragma = if *is_unrolled { "" } else { "#pragma unroll 1\n" };
                format!("{pragma}for (u32 {i} = 0, trips = {trips}; {i} < trips; {i}++) {{\n{body}}}\n")
            }
            LoopStyle::Delayed(delay) => format!(
                "#pragma unroll 1
                for (u32 step = 0, delay = {delay}, trips = {trips}; step < delay + trips; step++) {{
                asm volatile(\"\");
                if (step < delay) continue;
                u32 {i} = step - delay;
                {body}}}\n"
            ),
            LoopStyle::Chunked(more) => format!(
                "#pragma unroll 1
                for (u32 {i} = 0, chunk = {more} + 1, trips = {trips}; {i} < trips;) {{
                #pragma unroll 1
                for (u32 end = min({i} + chunk, trips); {i} < end; {i}++) {{
                {body}}}
                }}\n"
            ),
            LoopStyle::Recursive(delay) => {
                format!("x = iterate({delay}, 0, {trips}, x, [=](u32 x, u32 {i}) {{\n{body}return x;\n}});\n")
            }
        }
    }

    pub fn leave(self, how: Leave) -> &'static str {
        match how {
            Leave::Break => "break;\n",
            Leave::Continue => "continue;\n",
            Leave::Exit if self.is_in_function => {
                "out[GLOBAL] = x;\nasm volatile(\"exit;\" ::: \"memory\");\n"
            }
            Leave::Exit => "out[GLOBAL] = x;\nreturn;\n",
        }
    }

    pub fn lambda(self, statements: impl FnOnce(Self) -> String) -> String {
        format!("[=](u32 x) {{\n{}return x;\n}}", statements(Self { is_in_function: true, ..self }))
    }

    pub fn through(self, via: &Via, statements: impl FnOnce(Self) -> String) -> String {
        match via {
            Via::Inline => statements(self),
            Via::Function => format!("x = call({}, x);\n", self.lambda(statements)),
            Via::Pointer(copy) => {
                format!("x = call_pointer<{}>({copy}, {}, x);\n", self.tag, self.lambda(statements))
            }
            Via::Recursion(depth) => {
                format!("x = descend({depth}, 0, x, {});\n", self.lambda(statements))
            }
        }
    }

    pub fn keep(self, count: u32, body: &Body) -> String {
        let each = format!("#pragma unroll\nfor (u32 i = 0; i < {count}; i++)");
        let body = self.body(body);
        // Volatile loads cannot be put off until the values are used.
        format!(
            "u32 kept[{count}];
            {each} kept[i] = ((const volatile u32 *)in)[GLOBAL + i];
            {body}{each} x = mix(x, kept[i]);\n"
        )
    }
}
