//! Errors, and where in the text they are.

use std::fmt;

/// A range of bytes in a module's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the start of this span to the end of `last`.
    pub(crate) fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    /// The text is not legal PTX.
    Invalid,
    /// The text is legal PTX that cannot be translated.
    Unsupported,
}

/// Displays as `NAME:LINE:COLUMN: in "FUNCTION": CAUSE`, then the source line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub kind: DiagnosticKind,
    pub module: String,
    /// Counted from 1.
    pub line: u32,
    /// In bytes, counted from 1.
    pub column: u32,
    pub function: Option<String>,
    pub cause: String,
    /// The source line, trimmed, and cut short if it is very long.
    pub excerpt: String,
}

/// How much of a line is shown on each side of the fault. An initialiser can be megabytes long.
const EXCERPT_REACH: usize = 160;

impl Diagnostic {
    pub(crate) fn new(module: &str, text: &[u8], function: Option<&str>, error: Error) -> Self {
        let at = (error.span.start as usize).min(text.len());
        let (before, after) = text.split_at(at);
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let line_end = at + memchr::memchr(b'\n', after).unwrap_or(after.len());
        let shown =
            line_start.max(at.saturating_sub(EXCERPT_REACH))..line_end.min(at + EXCERPT_REACH);
        let (module, start) = crate::link::last_part(before).unwrap_or((module.as_bytes(), 0));
        Self {
            kind: error.kind,
            module: String::from_utf8_lossy(module).into_owned(),
            line: memchr::memchr_iter(b'\n', &before[start..]).count() as u32 + 1,
            column: (at - line_start) as u32 + 1,
            function: function.map(str::to_owned),
            cause: error.cause,
            excerpt: String::from_utf8_lossy(&text[shown])
                .replace(char::is_control, " ")
                .trim()
                .to_owned(),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: ", self.module, self.line, self.column)?;
        if let Some(function) = &self.function {
            write!(f, "in \"{function}\": ")?;
        }
        f.write_str(&self.cause)?;
        if !self.excerpt.is_empty() {
            write!(f, "\n    {}", self.excerpt)?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// A [`Diagnostic`] whose line has not been looked up yet.
#[derive(Debug)]
pub(crate) struct Error {
    pub kind: DiagnosticKind,
    pub span: Span,
    pub cause: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[cold]
pub(crate) fn invalid<T>(span: Span, cause: impl Into<String>) -> Result<T> {
    Err(Error { kind: DiagnosticKind::Invalid, span, cause: cause.into() })
}

#[cold]
pub(crate) fn unsupported<T>(span: Span, what: impl fmt::Display) -> Result<T> {
    let cause = format!("{what} is not supported");
    Err(Error { kind: DiagnosticKind::Unsupported, span, cause })
}
