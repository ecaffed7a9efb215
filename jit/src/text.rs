//! PTX text as plain bytes, for jobs that must not cost a parse.

use memchr::{memchr, memmem};

use crate::{Error, ErrorKind, Result};

/// Identifies the meaning of a text. It leaves out the opening comment and the white space at
/// either end, so that text cut out of a program's file matches what that program will load.
pub(crate) fn digest(text: &[u8]) -> blake3::Hash {
    blake3::hash(skip_comments(text).trim_ascii_end())
}

/// What follows the leading white space and comments.
pub fn skip_comments(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        let end = match text {
            [b'/', b'/', ..] => memchr(b'\n', text),
            [b'/', b'*', rest @ ..] => memmem::find(rest, b"*/").map(|end| end + 4),
            _ => None,
        };
        match end {
            Some(end) => text = &text[end..],
            None => return text,
        }
    }
}

/// Finds what is wrong with the way a text was saved, where the parser could not say.
pub(crate) fn check_encoding(name: &str, text: &[u8]) -> Result<()> {
    let invalid = |cause| Err(Error::new(ErrorKind::InvalidPtx, format!("{name}: {cause}")));
    misencoding(text).map_or(Ok(()), invalid)
}

fn misencoding(text: &[u8]) -> Option<&'static str> {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = text {
        return Some("the text is in UTF-16; save it as UTF-8");
    }
    // The first `//` would silently comment out all the rest.
    let has_endless_comment = memchr(b'\n', text).is_none()
        && memmem::find(text, b"//").is_some_and(|at| text[at..].trim_ascii_end().contains(&b'\r'));
    has_endless_comment
        .then_some("lines end in CR alone, which ends no comment; convert them to LF")
}

#[test]
fn the_digest_ignores_only_the_margins() {
    let bare = digest(b".version 8.0\n.target sm_80");
    assert_eq!(digest(b"\n// by nvcc\n/* .version 1.0 */ .version 8.0\n.target sm_80\n\n"), bare);
    assert_ne!(digest(b".version 8.0\n.target sm_90"), bare);
    assert_ne!(digest(b"/* .version 8.0\n.target sm_80"), bare);
}
