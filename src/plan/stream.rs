//! Walks a JSON document of any size through a small window.
//!
//! `serde_json` reads a slice three times as fast as a reader. So this steps over the
//! punctuation of the few large containers, and hands it everything inside them as slices.

use std::io::Read;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::error::Category;

const WINDOW: usize = 128 << 10;
const DEEPEST: usize = 100;

/// Each position is the offset of the value that could not be read.
#[derive(Debug)]
pub enum Fault {
    Io(std::io::Error),
    Truncated,
    Malformed(u64),
    /// Valid JSON, but not the shape asked for.
    Misshapen(u64),
}

pub struct Stream<R> {
    input: R,
    window: Vec<u8>,
    /// How much of the window, and how much before it, has been consumed.
    at: usize,
    before: u64,
    is_exhausted: bool,
    depth: usize,
}

impl<R: Read> Stream<R> {
    pub fn new(input: R) -> Self {
        Self { input, window: Vec::new(), at: 0, before: 0, is_exhausted: false, depth: 0 }
    }

    pub fn offset(&self) -> u64 {
        self.before + self.at as u64
    }

    /// At least doubles what is unread, so a value of any size is tried only a few times.
    fn widen(&mut self) -> Result<(), Fault> {
        self.before = self.offset();
        self.window.drain(..std::mem::take(&mut self.at));
        let wanted = self.window.len().max(WINDOW);
        self.window.reserve(wanted);
        let got = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.window).map_err(Fault::Io)?;
        self.is_exhausted = got < wanted;
        Ok(())
    }

    /// The next byte that is not white space, left unread.
    pub fn peek(&mut self) -> Result<Option<u8>, Fault> {
        loop {
            match self.window.get(self.at) {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                None if !self.is_exhausted => self.widen()?,
                byte => return Ok(byte.copied()),
            }
        }
    }

    fn take(&mut self, wanted: u8) -> Result<bool, Fault> {
        let is_there = self.peek()?.ok_or(Fault::Truncated)? == wanted;
        self.at += usize::from(is_there);
        Ok(is_there)
    }

    fn expect(&mut self, wanted: u8) -> Result<(), Fault> {
        if self.take(wanted)? { Ok(()) } else { Err(Fault::Malformed(self.offset())) }
    }

    /// `None` if the value may go on past the window.
    fn value_in_window<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Fault> {
        let unread = &self.window[self.at..];
        let mut values = serde_json::Deserializer::from_slice(unread).into_iter();
        let ends_in_number = matches!(unread.last(), Some(b'-' | b'+' | b'.' | b'e' | b'E'));
        match values.next() {
            Some(Ok(value)) if values.byte_offset() < unread.len() || self.is_exhausted => {
                self.at += values.byte_offset();
                Ok(Some(value))
            }
            Some(Err(error)) if error.classify() == Category::Data => Err(Fault::Misshapen(self.offset())),
            Some(Err(error)) if !error.is_eof() && !ends_in_number => Err(Fault::Malformed(self.offset())),
            _ if self.is_exhausted => Err(Fault::Truncated),
            _ => Ok(None),
        }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T, Fault> {
        loop {
            match self.value_in_window()? {
                Some(value) => return Ok(value),
                None => self.widen()?,
            }
        }
    }

    /// Checks a value without holding it.
    pub fn skip(&mut self) -> Result<(), Fault> {
        while self.value_in_window::<IgnoredAny>()?.is_none() {
            let is_large = self.window.len() - self.at >= WINDOW;
            match self.peek()? {
                Some(b'{') if is_large => return self.members(|stream, _| stream.skip()),
                Some(b'[') if is_large => return self.elements(Self::skip),
                _ => self.widen()?,
            }
        }
        Ok(())
    }

    /// Calls `read` with each key, to read its value. `null` has no members.
    pub fn members(
        &mut self,
        mut read: impl FnMut(&mut Self, &str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.container([b'{', b'}'], |stream| {
            let key: String = stream.value()?;
            stream.expect(b':')?;
            read(stream, &key)
        })
    }

    /// Calls `read` for each element. `null` has none.
    pub fn elements(&mut self, read: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        self.container([b'[', b']'], read)
    }

    pub fn list<T: DeserializeOwned>(&mut self) -> Result<Vec<T>, Fault> {
        let mut items = Vec::new();
        self.elements(|stream| stream.value().map(|item| items.push(item)))?;
        Ok(items)
    }

    fn container(
        &mut self,
        [open, close]: [u8; 2],
        mut read: impl FnMut(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if !self.take(open)? {
            return self.value::<()>();
        }
        if self.depth == DEEPEST {
            return Err(Fault::Malformed(self.offset()));
        }
        self.depth += 1;
        let mut is_first = true;
        while !self.take(close)? {
            if !std::mem::take(&mut is_first) {
                self.expect(b',')?;
            }
            read(self)?;
        }
        self.depth -= 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 400, rng_seed: prop::test_runner::RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        /// The padding puts the window's edge at every place in the document, broken or not.
        #[test]
        fn accepts_exactly_what_serde_json_accepts(
            edge in 0..90_usize,
            damage in prop::option::of((0..80_usize, prop::sample::select(&b",:]}\"x.-"[..]))),
        ) {
            let mut tail = r#"",{"a":[-1.5e+10,true,null],"b\"":{"c":"é\u00e9"},"d":[]},12345678,[[],{}],-0.25E3]"#.as_bytes().to_vec();
            if let Some((at, byte)) = damage {
                tail[at] = byte;
            }
            let document = [b"[\"", &*vec![b' '; WINDOW - edge], &tail].concat();
            let mut stream = Stream::new(document.as_slice());
            let is_accepted = stream.skip().is_ok() && stream.peek().unwrap().is_none();
            // Only the keys of a walked container are checked for UTF-8, and the damage can split a character.
            prop_assume!(std::str::from_utf8(&tail).is_ok());
            prop_assert_eq!(is_accepted, serde_json::from_slice::<IgnoredAny>(&document).is_ok());
        }
    }
}
