//! Addresses of modules and resources, really parsed: a key may hold dots, quotes and brackets.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

// An address is compared in an encoded form whose punctuation is bytes that UTF-8
// never uses, so the text of a key can never be mistaken for structure.
pub(crate) const DOT: u8 = 0xff;
pub(crate) const OPEN: u8 = 0xfe;
pub(crate) const CLOSE: u8 = 0xfd;
const QUOTE: u8 = 0xfc;
pub(crate) const STAR: u8 = 0xfb;

const LONGEST: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("a name is missing or holds a character that names cannot")]
    Name,
    #[error("a key is a number or a quoted string in brackets, as in a.b[0] or a.b[\"k\"]")]
    Key,
    #[error("it names neither a module (module.NAME) nor a resource (TYPE.NAME)")]
    Shape,
    #[error("it is longer than {LONGEST} bytes")]
    TooLong,
}

/// A module, a resource, or an instance of either. Equal by meaning, not spelling.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address(Box<[u8]>);

impl Address {
    pub fn parse(text: &str) -> Result<Self, Malformed> {
        Self::from_encoded(encode(text, false)?)
    }

    pub(crate) fn from_encoded(mut encoded: Vec<u8>) -> Result<Self, Malformed> {
        let mut rest = encoded.as_slice();
        while let Some(name) = rest.strip_prefix(b"module\xff") {
            match memchr::memchr(DOT, name) {
                Some(dot) => rest = &name[dot + 1..],
                None => return Ok(Self(encoded.into())),
            }
        }
        let start = encoded.len() - rest.len();
        let mut segments = rest.split(|&byte| byte == DOT);
        let (kind, keyword_length) = match [(); 4].map(|()| segments.next()) {
            [Some(kind), Some(_), None, _] if kind != b"data" => (kind, 0),
            [Some(b"data" | b"ephemeral" | b"action" | b"list"), Some(kind), Some(_), None] => (kind, 0),
            // The engine's explicit spelling of a managed resource.
            [Some(b"resource"), Some(kind), Some(_), None] if !matches!(kind, b"data" | b"module") => {
                (kind, "resource.".len())
            }
            _ => return Err(Malformed::Shape),
        };
        if kind.contains(&OPEN) {
            return Err(Malformed::Shape);
        }
        encoded.drain(start..start + keyword_length);
        Ok(Self(encoded.into()))
    }

    pub(crate) fn encoded(&self) -> &[u8] {
        &self.0
    }

    /// Where each module step and the final resource step end in the encoded form.
    fn step_ends(&self) -> impl Iterator<Item = usize> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let rest = self.0.get(at..)?;
            let name = rest.strip_prefix(b"module\xff");
            let after_name = name.and_then(|name| Some(name.len() - memchr::memchr(DOT, name)?));
            let end = self.0.len() - after_name.unwrap_or(0);
            at = end + 1;
            Some(end)
        })
    }

    /// The last step, if it is a resource and not a module.
    fn resource_step(&self) -> Option<&[u8]> {
        let start = self.step_ends().filter(|&end| end < self.0.len()).last().map_or(0, |end| end + 1);
        Some(&self.0[start..]).filter(|step| !step.starts_with(b"module\xff"))
    }

    /// The type of a managed resource; `None` for modules and data sources.
    pub fn managed_type(&self) -> Option<&str> {
        let step = self.resource_step()?;
        let (kind, name) = step.split_at(memchr::memchr(DOT, step)?);
        if name[1..].contains(&DOT) { None } else { std::str::from_utf8(kind).ok() }
    }

    /// The nearest enclosing module, or the address itself, that spans `length` encoded bytes.
    pub(crate) fn prefix_spanning(&self, length: usize) -> Self {
        let end = self.step_ends().find(|&end| end >= length).unwrap_or(self.0.len());
        Self(self.0[..end].into())
    }

    /// The block in the configuration: this address without any key.
    pub fn block(&self) -> Self {
        let names = self.0.split(|&byte| byte == DOT).map(without_key);
        Self(names.collect::<Vec<_>>().join(&DOT).into())
    }

    /// What is left of `inner` below this address, if this address takes it in as `-target` would.
    fn remainder<'a>(&self, inner: &'a Self) -> Option<&'a [u8]> {
        inner.0.strip_prefix(&*self.0).filter(|rest| matches!(rest.first(), None | Some(&(DOT | OPEN))))
    }

    pub fn contains(&self, inner: &Self) -> bool {
        self.remainder(inner).is_some()
    }

    /// Where this object lands when `from` is moved to `to`.
    pub fn moved(&self, from: &Self, to: &Self) -> Option<Self> {
        let mut rest = from.remainder(self)?;
        let mut landed = to.0.to_vec();
        if let (Some(resource), None) = (from.resource_step(), to.resource_step()) {
            landed.push(DOT);
            landed.extend(resource);
        }
        if landed.ends_with(&[CLOSE]) && rest.starts_with(&[OPEN]) {
            rest = &rest[memchr::memchr(CLOSE, rest)? + 1..];
        }
        landed.extend(rest);
        Self::from_encoded(landed).ok()
    }
}

fn without_key(segment: &[u8]) -> &[u8] {
    &segment[..memchr::memchr(OPEN, segment).unwrap_or(segment.len())]
}

/// Encodes dotted names with optional keys. With `stars`, `*` becomes [`STAR`].
pub(crate) fn encode(text: &str, stars: bool) -> Result<Vec<u8>, Malformed> {
    if text.len() > LONGEST {
        return Err(Malformed::TooLong);
    }
    let mut encoded = Vec::with_capacity(text.len());
    let mut rest = text.trim();
    loop {
        let in_name = |c: char| is_name_character(c) || (stars && c == '*');
        let (name, after) = rest.split_at(rest.find(|c| !in_name(c)).unwrap_or(rest.len()));
        if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(Malformed::Name);
        }
        push_text(&mut encoded, name, stars);
        rest = match after.strip_prefix('[') {
            Some(key) => encode_key(&mut encoded, key.trim_start(), stars).ok_or(Malformed::Key)?,
            None => after,
        };
        if rest.is_empty() {
            return Ok(encoded);
        }
        rest = rest.strip_prefix('.').ok_or(Malformed::Name)?;
        encoded.push(DOT);
    }
}

fn is_name_character(character: char) -> bool {
    match character {
        '_' | '-' => true,
        // In NFC these are `;` and a backtick.
        '\u{37e}' | '\u{1fef}' => false,
        _ if character.is_ascii() => character.is_ascii_alphanumeric(),
        _ => !character.is_whitespace() && !is_unprintable(character),
    }
}

/// The engine keeps strings in NFC, whatever the keyboard produced.
fn push_text(encoded: &mut Vec<u8>, text: &str, stars: bool) {
    let mark = |byte| if stars && byte == b'*' { STAR } else { byte };
    if text.is_ascii() {
        encoded.extend(text.bytes().map(mark));
    } else {
        encoded.extend(text.nfc().collect::<String>().bytes().map(mark));
    }
}

/// Encodes the key that `text` starts with, and returns what follows its closing bracket.
fn encode_key<'a>(encoded: &mut Vec<u8>, text: &'a str, stars: bool) -> Option<&'a str> {
    encoded.push(OPEN);
    let rest = if let Some(quoted) = text.strip_prefix('"') {
        let (key, rest) = unquote(quoted)?;
        encoded.push(QUOTE);
        push_text(encoded, &key, stars);
        rest
    } else {
        let length = text.find(|c: char| !(c.is_ascii_digit() || (stars && c == '*')))?;
        let (number, rest) = text.split_at(length);
        if number.contains('*') {
            push_text(encoded, number, stars);
        } else {
            encoded.extend(number.parse::<u64>().ok()?.to_string().bytes());
        }
        rest
    };
    encoded.push(CLOSE);
    rest.trim_start().strip_prefix(']')
}

/// Reads an HCL string up to its closing quote.
fn unquote(mut rest: &str) -> Option<(String, &str)> {
    let mut key = String::new();
    loop {
        if rest.starts_with("$${") || rest.starts_with("%%{") {
            key.push_str(&rest[1..3]);
            rest = &rest[3..];
            continue;
        }
        let mut characters = rest.chars();
        key.push(match characters.next()? {
            '"' => return Some((key, characters.as_str())),
            '\\' => match characters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                escaped @ ('"' | '\\') => escaped,
                marker @ ('u' | 'U') => {
                    let (digits, after) =
                        characters.as_str().split_at_checked(if marker == 'u' { 4 } else { 8 })?;
                    characters = after.chars();
                    char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
                }
                _ => return None,
            },
            plain => plain,
        });
        rest = characters.as_str();
    }
}

/// Characters that move the cursor or reorder a line instead of being shown.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Writes `text` as the inside of an HCL string.
pub fn write_escaped(out: &mut impl Write, text: &str) -> fmt::Result {
    for (at, character) in text.char_indices() {
        match character {
            '"' | '\\' | '\n' | '\r' | '\t' => write!(out, "{}", character.escape_default())?,
            '$' | '%' if text[at + 1..].starts_with('{') => write!(out, "{character}{character}")?,
            _ if is_unprintable(character) => write!(out, "\\u{:04x}", u32::from(character))?,
            _ => out.write_char(character)?,
        }
    }
    Ok(())
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut in_string = false;
        for chunk in self.0.utf8_chunks() {
            write_escaped(out, chunk.valid())?;
            for &mark in chunk.invalid() {
                out.write_str(match mark {
                    DOT => ".",
                    OPEN => "[",
                    QUOTE => "\"",
                    _ if in_string => "\"]",
                    _ => "]",
                })?;
                in_string = mark == QUOTE;
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for Address {
    type Error = Malformed;

    fn try_from(text: String) -> Result<Self, Malformed> {
        Self::parse(&text)
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    fn address(text: &str) -> Address {
        Address::parse(text).unwrap()
    }

    #[test]
    fn spellings_of_one_address_are_equal() {
        assert_eq!(address(r#" a.b[ "\u00e9" ] "#), address("a.b[\"e\u{301}\"]"));
        assert_eq!(address("module.m.resource.a.b[01]"), address("module.m.a.b[1]"));
        assert_ne!(address(r#"a.b["1"]"#), address("a.b[1]"));
    }

    #[test]
    fn a_key_is_never_structure() {
        let odd = address(r#"module.m["x.module.y\"]"].a.b["c.d[0]"]"#);
        assert_eq!(odd.managed_type(), Some("a"));
        assert_eq!(odd.block().to_string(), "module.m.a.b");
        assert_eq!(odd.to_string(), r#"module.m["x.module.y\"]"].a.b["c.d[0]"]"#);
    }

    #[test]
    fn only_managed_resources_have_a_type() {
        assert_eq!(address("module.module.a.module").managed_type(), Some("a"));
        assert_eq!(address("module.m.data.a.b").managed_type(), None);
        assert_eq!(address("module.m[0].module.n").managed_type(), None);
    }

    #[test]
    fn rejects_what_is_no_address() {
        for text in [
            "",
            "a",
            "a.b.c",
            "a.b[k]",
            "a.b[\"k]",
            "a[0].b",
            "module",
            "data.a",
            "a.b[-1]",
            "a.b[0][1]",
            "a.*",
            "a.b\u{37e}",
            "a.b\u{200b}",
        ] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_move_keeps_what_lies_below() {
        let cases = [
            ("module.a.t.x[0]", "module.a", "module.b[1]", "module.b[1].t.x[0]"),
            ("t.x[2]", "t.x", "t.y", "t.y[2]"),
            ("t.x[2]", "t.x[2]", "t.y", "t.y"),
            ("t.x", "t.x", "module.m", "module.m.t.x"),
        ];
        for (object, from, to, landed) in cases {
            assert_eq!(address(object).moved(&address(from), &address(to)), Some(address(landed)));
        }
        assert_eq!(address("t.x2").moved(&address("t.x"), &address("t.y")), None);
    }
}
