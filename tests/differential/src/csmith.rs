//! Csmith's programs, and smaller ones made from them.

use std::collections::HashSet;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use regex_lite::Regex;
use zluda_devkit::host;
use zluda_devkit::process::Run;

use crate::interface::{Interface, Signature};
use crate::simplify::runs;
use crate::tree::words;
use crate::types::U64;

/// Many of its programs do next to nothing.
const FEWEST_BYTES: usize = 15_000;

#[derive(Clone, Debug)]
pub struct Program {
    pub text: String,
}

/// Text to put in place of some of a program's bytes.
pub type Edit = (Range<usize>, &'static str);

/// The options with which a compiler finds our `csmith.h`, and Csmith's other headers.
pub fn header_options() -> Result<[PathBuf; 4]> {
    let theirs = zluda_devkit::csmith::prefix()?.join("include/csmith");
    Ok(["-I".into(), crate::producer::headers(), "-I".into(), theirs])
}

impl Program {
    pub fn generate(rng: &mut Rng) -> Result<Self> {
        loop {
            let text = Self::text(rng.u32(..))?;
            if text.len() >= FEWEST_BYTES {
                return Ok(Self { text });
            }
        }
    }

    fn text(seed: u32) -> Result<String> {
        // It leaves a file in the current folder.
        let folder = tempfile::tempdir()?;
        let mut csmith = Command::new(zluda_devkit::csmith::prefix()?.join("bin/csmith"));
        csmith.current_dir(&folder).args(["--seed", &seed.to_string(), "--concise", "--no-argc"]);
        // A GPU cannot follow a pointer to a misaligned member.
        csmith.args(["--no-packed-struct", "--max-funcs", "5", "--max-array-len-per-dim", "5"]);
        csmith.read()
    }

    pub fn interface() -> Interface {
        let checksum = Signature { operands: vec![], result: U64, constants: vec![], seed: 0 };
        Interface { cases: vec![checksum], rounds: 1, lanes: 1 }
    }

    /// Deletions of statements, long ones first, and then of parts of expressions. Many leave a
    /// program that does not compile or is undefined.
    pub fn edits(&self) -> Vec<Edit> {
        let mut deletions = self.deletions();
        deletions.sort_by_key(|bytes| usize::MAX - bytes.len());
        deletions.into_iter().map(|bytes| (bytes, "")).chain(self.subexpressions()).collect()
    }

    /// Runs of statements, and the `if`, `else` or `for` before a block. Csmith gives each
    /// statement and each brace a line.
    fn deletions(&self) -> Vec<Range<usize>> {
        let mut deletions = Vec::new();
        // The statements so far of each open block. The last of an outer one is not yet complete.
        let mut blocks: Vec<Vec<Range<usize>>> = vec![Vec::new()];
        let (mut end, mut continues) = (0, false);
        for line in self.text.split_inclusive('\n') {
            let (bytes, text) = (end..end + line.len(), line.trim());
            end = bytes.end;
            if text == "}" && blocks.len() > 1 {
                let statements = blocks.pop().unwrap_or_default();
                let span =
                    |run: Range<usize>| statements[run.start].start..statements[run.end - 1].end;
                deletions.extend(runs(0..statements.len()).into_iter().map(span));
            }
            let statements = blocks.last_mut().expect("the outermost block stays");
            match statements.last_mut() {
                Some(last) if continues || matches!(text, "}" | "else") => last.end = end,
                // A function keeps its last `return`, without which its value is undefined.
                _ if text.is_empty() || is_declaration(text) || line.starts_with("    return") => {}
                _ => statements.push(bytes.clone()),
            }
            continues = text == "else"
                || text.starts_with("for (")
                || text.starts_with("if (") && !text.ends_with(';');
            if continues {
                deletions.push(bytes);
            } else if text == "{" {
                blocks.push(Vec::new());
            }
        }
        deletions
    }

    fn subexpressions(&self) -> Vec<Edit> {
        let (mut open, mut groups) = (Vec::new(), Vec::new());
        for (index, mark) in self.text.match_indices(['(', ')']) {
            if mark == "(" {
                open.push(index);
            } else if let Some(start) = open.pop().filter(|start| index - start > 12) {
                let before = self.text[..start].trim_end();
                let follows_name = before.ends_with(|c: char| c.is_alphanumeric() || c == '_');
                groups.extend((!follows_name).then_some(start..index + 1));
            }
        }
        groups.sort_by_key(|group| usize::MAX - group.len());
        groups.into_iter().flat_map(|group| [(group.clone(), "0"), (group, "1")]).collect()
    }

    /// The program after an edit, without the variables and functions that it no longer uses.
    pub fn edited(&self, (range, replacement): &Edit) -> Self {
        let mut text = self.text.clone();
        text.replace_range(range.clone(), replacement);
        let mut definitions: Vec<_> = definitions(&text).map(str::to_owned).collect();
        let mut needed = HashSet::new();
        let mut is_kept = vec![false; definitions.len()];
        while let Some(index) = (0..definitions.len()).find(|&index| {
            !is_kept[index]
                && defined_name(&definitions[index]).is_none_or(|name| needed.contains(name))
        }) {
            is_kept[index] = true;
            definitions[index] = without_unused_locals(&definitions[index]);
            needed.extend(words(&definitions[index]).map(str::to_owned));
        }
        let kept = definitions.into_iter().zip(is_kept).filter(|(_, is_kept)| *is_kept);
        Self { text: kept.map(|(definition, _)| definition).collect() }
    }

    /// Whether gcc's sanitisers find no fault, and gcc's build, whose fresh variables hold other
    /// bytes than clang's, has the same checksum.
    pub fn is_defined(&self, checksum: Option<u128>) -> Result<bool> {
        let temporary = tempfile::tempdir()?;
        let folder = temporary.path();
        fs::write(folder.join("alone.c"), &self.text)?;
        let mut gcc = host::command("gcc");
        gcc.current_dir(folder).args(header_options()?).args(["-w", "-DALONE", "alone.c"]);
        gcc.args(["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]);
        gcc.args(["-ftrivial-auto-var-init=zero", "-o", "alone"]).read()?;
        let mut alone = host::command(folder.join("alone"));
        alone.env("ASAN_OPTIONS", "detect_stack_use_after_return=1:detect_leaks=0");
        let printed = alone.finish_within(Duration::from_secs(10)).and_then(|run| run.success());
        Ok(printed.is_ok_and(|run| run.stdout.parse().ok() == checksum))
    }
}

fn is_declaration(line: &str) -> bool {
    let starts = ["int", "uint", "const", "volatile", "struct", "union", "static"];
    starts.iter().any(|start| line.trim_start().starts_with(start))
}

/// The pieces of a program at its top level.
fn definitions(text: &str) -> impl Iterator<Item = &str> {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:\S.*\)\n\{|(?:struct|union) \w+ \{)(?s:.*?)^\};?\n|^\S.*\n")
            .expect("valid")
    });
    PIECE.find_iter(text).map(|piece| piece.as_str())
}

/// The name of the variable, function or type that a piece of a program declares.
fn defined_name(piece: &str) -> Option<&str> {
    let mut names = words(piece.lines().next()?);
    match names.next()? {
        "struct" | "union" if !piece.contains('=') => names.next(),
        _ => names
            .find(|name| ["g_", "l_", "func_", "__"].iter().any(|start| name.starts_with(start))),
    }
}

fn without_unused_locals(function: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    let mut used = HashSet::new();
    for line in function.split_inclusive('\n').rev() {
        let local =
            defined_name(line).filter(|name| name.starts_with("l_") && is_declaration(line));
        if local.is_none_or(|name| used.contains(name)) && !line.trim().is_empty() {
            used.extend(words(line));
            kept.push(line);
        }
    }
    kept.into_iter().rev().collect()
}
