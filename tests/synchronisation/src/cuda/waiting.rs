//! Atomics, and the loops that wait on them.

use super::scope;
use crate::expression::Expression;
use crate::program::{Access, Cells, Patience, Wait};

/// Limits that a fair schedule never comes near: about a billion tries, or a minute and more.
const MOST_TRIES: u32 = 1 << 30;
const MOST_TICKS: u64 = 200_000_000_000;

/// One try at what a thread waits for.
pub struct Attempt {
    /// The statements before the first try.
    pub start: String,
    /// An expression that tries, and tells whether it succeeded.
    pub test: String,
    /// The statement with which libcu++ waits until another try makes sense, if it can.
    pub blocking: String,
}

impl Cells {
    /// Declares one of them.
    pub fn declare(self, name: &str, index: &Expression) -> String {
        let Self { bits, stores_by_exchange, .. } = self;
        let kind = match self.access {
            Access::AtomicRef => format!("Ordered<u{bits}, {}", scope(self.span)),
            access => format!("Fenced<u{bits}, {}", access == Access::Functions),
        };
        let address = self.array.at(&format!("u{bits}"), index);
        format!("{kind}, {stores_by_exchange}> {name} = {{{address}}};\n")
    }

    /// A `test` that leaves the value of the atomic `name` in `seen`. If it fails while `is_busy`,
    /// none can succeed until that value changes.
    pub fn attempt(self, name: &str, test: &str, is_busy: &str) -> Attempt {
        let blocking = match self.access {
            Access::AtomicRef => format!("if ({is_busy}) {name}.wait(seen);\n"),
            _ => String::new(),
        };
        Attempt { start: format!("u{} seen = 0;\n", self.bits), test: test.into(), blocking }
    }

    pub fn reaches(self, name: &str, value: impl std::fmt::Display) -> Attempt {
        self.attempt(name, &format!("(seen = {name}.load()) == (u{})({value})", self.bits), "true")
    }
}

impl Wait {
    /// The statements before the loop, its test, and the statements after a vain try.
    fn parts(self, attempt: &Attempt, give_up: &str) -> [String; 3] {
        let limit = |is_over: String| format!("if ({is_over}) {{\n{give_up}\nbreak;\n}}\n");
        let (start, pause) = match self.patience {
            Patience::Spins => ("", String::new()),
            Patience::BacksOff => {
                ("u32 pause = 8;\n", "__nanosleep(pause);\nif (pause < 256) pause *= 2;\n".into())
            }
            Patience::CountsTries => {
                ("u32 tries = 0;\n", limit(format!("++tries == {MOST_TRIES}")))
            }
            Patience::WatchesClock => (
                "long long start = clock64();\n",
                limit(format!("clock64() - start > {MOST_TICKS}")),
            ),
            Patience::WatchesTimer => (
                "u64 start = nanoseconds();\n",
                limit(format!("nanoseconds() - start > {MOST_TICKS}")),
            ),
            Patience::Blocks => ("", attempt.blocking.clone()),
        };
        let test = &attempt.test;
        let test = if self.is_called {
            format!("attempt([&] {{ return {test}; }})")
        } else {
            test.clone()
        };
        [attempt.start.clone() + start, test, pause]
    }

    /// Waits. A thread that gives up spoils its value.
    pub fn until(self, attempt: &Attempt) -> String {
        let [start, test, pause] = self.parts(attempt, "x++;");
        format!("{{\n{start}while (!({test})) {{\n{pause}}}\n}}\n")
    }

    /// Waits, and then runs `statements` unless it gave up.
    pub fn guarding(self, attempt: &Attempt, statements: &str) -> String {
        let [start, test, pause] = self.parts(attempt, "has_it = false;");
        format!(
            "{start}bool has_it = true;\nwhile (!({test})) {{\n{pause}}}\nif (has_it) {{\n{statements}}}\n"
        )
    }

    /// Runs `statements` inside the loop that waits.
    pub fn fused(self, attempt: &Attempt, statements: &str) -> String {
        let [start, test, pause] = self.parts(attempt, "x++;");
        format!(
            "{start}for (bool is_done = false; !is_done;) {{
            if ({test}) {{
            {statements}is_done = true;
            }} else {{
            {pause}}}
            }}\n"
        )
    }
}
