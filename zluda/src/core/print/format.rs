//! Turns a record of the print ring into text, with the C library's conversions.

use std::ffi::{CStr, c_char, c_int};

use zluda_jit::protocol::{Assertion, Specifier};

/// A record that ends early gives the text up to there.
pub fn render(record: &[u8]) -> Vec<u8> {
    let (mut record, mut text) = (Record(record), Vec::new());
    while let Some(character) = record.character() {
        if character != b'%' {
            text.push(character);
        } else if let Some(converted) = record.conversion() {
            text.extend(converted);
        } else {
            break;
        }
    }
    text
}

/// What CUDA prints for an [`Assertion`].
pub fn assertion(record: &[u8]) -> Option<Vec<u8>> {
    let numbers: [_; Assertion::NUMBERS] = *record.as_chunks().0.first_chunk()?;
    let [line, block_x, block_y, block_z, x, y, z] = numbers.map(u32::from_le_bytes);
    let mut rest = Record(&record[size_of_val(&numbers)..]);
    let [file, function, condition] = [rest.string()?, rest.string()?, rest.string()?];
    let line = format!(":{line}: ");
    let who =
        format!(": block: [{block_x},{block_y},{block_z}], thread: [{x},{y},{z}] Assertion `");
    let place = [file.to_bytes(), line.as_bytes(), function.to_bytes(), who.as_bytes()];
    Some([&place.concat(), condition.to_bytes(), b"` failed.\n"].concat())
}

struct Record<'a>(&'a [u8]);

impl<'a> Record<'a> {
    fn character(&mut self) -> Option<u8> {
        self.0.split_off_first().copied().filter(|character| *character != 0)
    }

    fn argument(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    fn string(&mut self) -> Option<&'a CStr> {
        let string = CStr::from_bytes_until_nul(self.0).ok()?;
        self.0 = &self.0[string.count_bytes() + 1..];
        Some(string)
    }

    /// What follows a `%`. It is rebuilt in the order that C demands, so that whatever a kernel
    /// wrote, the C library gets one conversion that takes exactly the argument it is given.
    fn conversion(&mut self) -> Option<Vec<u8>> {
        let mut written = vec![b'%'];
        let mut parts = Parts::default();
        loop {
            let character = self.character()?;
            written.push(character);
            match Specifier::of(character) {
                Specifier::Flag if character == b'h' => parts.shortenings += 1,
                Specifier::Flag => parts.flags.push(character),
                Specifier::Digit => parts.digit(character),
                Specifier::Precision => parts.precision = Some(0),
                Specifier::Star => *parts.number() = self.argument()? as c_int,
                Specifier::Long => parts.is_long = true,
                Specifier::Other if character == b'%' => return Some(vec![b'%']),
                Specifier::Other => return Some(written),
                kind => return self.value(kind, character, &parts),
            }
        }
    }

    fn value(&mut self, kind: Specifier, conversion: u8, parts: &Parts) -> Option<Vec<u8>> {
        let bits = self.argument()?;
        let length = match (kind, parts.shortenings) {
            _ if conversion == b'c' => "",
            (Specifier::Integer, _) if parts.is_long => "ll",
            (Specifier::Integer, 1) => "h",
            (Specifier::Integer, 2..) => "hh",
            _ => "",
        };
        let format = [b"%", &parts.flags[..], b"*.*", length.as_bytes(), &[conversion, 0]].concat();
        let (format, width) = (format.as_ptr().cast(), parts.width);
        let precision = parts.precision.unwrap_or(-1);
        let string = match kind {
            Specifier::String if bits != 0 => self.string()?,
            _ => c"(null)",
        };
        // SAFETY: `format` is terminated and takes two `int`s, then a value of the type passed.
        Some(collect(|out, size| unsafe {
            match kind {
                Specifier::Float => {
                    libc::snprintf(out, size, format, width, precision, f64::from_bits(bits))
                }
                Specifier::String => {
                    libc::snprintf(out, size, format, width, precision, string.as_ptr())
                }
                Specifier::Integer if length != "ll" => {
                    libc::snprintf(out, size, format, width, precision, bits as c_int)
                }
                _ => libc::snprintf(out, size, format, width, precision, bits),
            }
        }))
    }
}

#[derive(Default)]
struct Parts {
    flags: Vec<u8>,
    width: c_int,
    precision: Option<c_int>,
    shortenings: usize,
    is_long: bool,
}

impl Parts {
    /// The number being read.
    fn number(&mut self) -> &mut c_int {
        self.precision.as_mut().unwrap_or(&mut self.width)
    }

    fn digit(&mut self, digit: u8) {
        if digit == b'0' && self.width == 0 && self.precision.is_none() {
            return self.flags.push(digit);
        }
        let number = self.number();
        *number = number.saturating_mul(10).saturating_add(c_int::from(digit - b'0'));
    }
}

/// Calls something like `snprintf` twice: to measure, and to write.
fn collect(print: impl Fn(*mut c_char, usize) -> c_int) -> Vec<u8> {
    let length = usize::try_from(print(std::ptr::null_mut(), 0)).unwrap_or(0);
    let mut text = vec![0; length + 1];
    print(text.as_mut_ptr().cast(), text.len());
    text.truncate(length);
    text
}
