//! Passes over stored JSON, checks that it is valid, and decodes only the values that are asked for. A parser is slow
//! on code, which has an escape every few words; this takes 32 bytes at a time.

use std::borrow::Cow;

use wide::u8x32;

use super::json;

const LANES: usize = 32;

/// Each method gives `None` where the bytes are no JSON. Invalid UTF-8 and half emoji pass.
pub struct Walker<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

/// A valid value of any type. One that is missing is empty.
#[derive(Debug, Default, Clone, Copy)]
pub struct Raw<'a>(&'a [u8]);

impl<'a> Walker<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// Calls `visit` with each key of an object, and it takes the key's value. Any other value is passed over, so
    /// that one odd field does not cost the entry.
    pub fn fields(&mut self, mut visit: impl FnMut(&'a [u8], &mut Self) -> Option<()>) -> Option<()> {
        self.members(b'{', b'}', |walker| visit(walker.key()?, walker))
    }

    /// The same for the items of an array.
    pub fn items(&mut self, visit: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.members(b'[', b']', visit)
    }

    fn members(&mut self, opener: u8, closer: u8, mut visit: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if !self.take(opener) {
            return self.skip();
        }
        if self.take(closer) {
            return Some(());
        }
        loop {
            self.peek()?;
            visit(self)?;
            if !self.take(b',') {
                return self.take(closer).then_some(());
            }
        }
    }

    #[inline]
    pub fn value(&mut self) -> Option<Raw<'a>> {
        self.peek()?;
        let start = self.at;
        self.skip()?;
        Some(Raw(&self.bytes[start..self.at]))
    }

    #[inline]
    pub fn read(&mut self, into: &mut Raw<'a>) -> Option<()> {
        self.value().map(|value| *into = value)
    }

    #[inline]
    pub fn skip(&mut self) -> Option<()> {
        match self.peek()? {
            b'{' | b'[' => self.skip_nested(),
            _ => self.skip_scalar(),
        }
    }

    fn skip_nested(&mut self) -> Option<()> {
        let mut closers = Vec::new();
        loop {
            let closer = [(b'{', b'}'), (b'[', b']')].into_iter().find(|&(opener, _)| self.take(opener));
            match closer {
                Some((_, closer)) if !self.take(closer) => closers.push(closer),
                _ => {
                    if closer.is_none() {
                        self.skip_scalar()?;
                    }
                    while closers.last().is_some() && !self.take(b',') {
                        self.take(closers.pop()?).then_some(())?;
                    }
                }
            }
            match closers.last() {
                None => return Some(()),
                Some(b'}') => drop(self.key()?),
                Some(_) => {}
            }
        }
    }

    #[inline]
    fn skip_scalar(&mut self) -> Option<()> {
        match self.peek()? {
            b'"' => self.skip_string(),
            b'-' | b'0'..=b'9' => self.skip_number(),
            _ => {
                let words: [&[u8]; 3] = [b"null", b"true", b"false"];
                self.at += words.iter().find(|word| self.bytes[self.at..].starts_with(word))?.len();
                Some(())
            }
        }
    }

    fn skip_number(&mut self) -> Option<()> {
        self.take_one_of(b"-");
        if !self.take_one_of(b"0") {
            self.skip_digits()?;
        }
        if self.take_one_of(b".") {
            self.skip_digits()?;
        }
        if self.take_one_of(b"eE") {
            self.take_one_of(b"+-");
            self.skip_digits()?;
        }
        Some(())
    }

    fn skip_digits(&mut self) -> Option<()> {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        (count > 0).then_some(())
    }

    /// From its opening quote.
    #[inline]
    fn skip_string(&mut self) -> Option<()> {
        let (bytes, mut at) = (self.bytes, self.at + 1);
        loop {
            // After `\\` the byte before is no escape, which the blocks cannot tell.
            if bytes[at - 1] != b'\\' {
                at += plain_length(&bytes[at - 1..]);
                at -= usize::from(bytes[at - 1] == b'\\');
            }
            at += match bytes[at..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
                [] | [b'\\' | ..b' ', ..] => return None,
                _ => 1,
            };
        }
        self.at = at + 1;
        Some(())
    }

    #[inline]
    fn key(&mut self) -> Option<&'a [u8]> {
        (self.peek()? == b'"').then_some(())?;
        let start = self.at + 1;
        self.skip_string()?;
        let key = &self.bytes[start..self.at - 1];
        self.take(b':').then_some(key)
    }

    /// The next byte that is no white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn take(&mut self, wanted: u8) -> bool {
        let is_next = self.peek() == Some(wanted);
        self.at += usize::from(is_next);
        is_next
    }

    #[inline]
    fn take_one_of(&mut self, wanted: &[u8]) -> bool {
        let is_next = self.bytes.get(self.at).is_some_and(|byte| wanted.contains(byte));
        self.at += usize::from(is_next);
        is_next
    }
}

/// How many bytes after the first hold no end of a string, no control character, and only the commonest escapes.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    let befores = bytes.as_chunks::<LANES>().0;
    let blocks = bytes[1..].as_chunks::<LANES>().0;
    for (number, (before, block)) in befores.iter().zip(blocks).enumerate() {
        let block = u8x32::from_array(*block);
        let is = |byte: u8| block.simd_eq(u8x32::splat(byte));
        let escaped = u8x32::from_array(*before).simd_eq(u8x32::splat(b'\\'));
        let control = block.min(u8x32::splat(0x1f)).simd_eq(block);
        let odd = (control | (is(b'"') ^ (escaped & !(is(b'n') | is(b't'))))).to_bitmask();
        if odd != 0 {
            return number * LANES + odd.trailing_zeros() as usize;
        }
    }
    blocks.len() * LANES
}

impl<'a> Raw<'a> {
    /// Empty unless `bytes` starts with valid JSON.
    pub fn of(bytes: &'a [u8]) -> Self {
        Walker::new(bytes).value().unwrap_or_default()
    }

    pub fn field(self, name: &str) -> Self {
        let mut found = Self::default();
        Walker::new(self.0).fields(|key, it| if key == name.as_bytes() { it.read(&mut found) } else { it.skip() });
        found
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut walker = Walker::new(self.0);
        std::iter::from_fn(move || (walker.take(b'[') || walker.take(b',')).then(|| walker.value())?)
    }

    pub fn is(self, json: &str) -> bool {
        self.0 == json.as_bytes()
    }

    /// A string that is not empty.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix(b"\"")?.strip_suffix(b"\"").filter(|inner| !inner.is_empty())?;
        match str::from_utf8(inner) {
            Ok(plain) if !inner.contains(&b'\\') => Some(plain.into()),
            _ => Some(json::parse(self.0).ok()?.as_str()?.to_owned().into()),
        }
    }

    /// The start of a string, enough for a preview, with spaces for its line ends.
    pub fn start(self) -> String {
        json::literal_chars(&String::from_utf8_lossy(&self.0[..self.0.len().min(2048)])).collect()
    }

    /// A string with more than white space.
    #[inline]
    pub fn has_words(self) -> bool {
        let is_word = |pair: &[u8]| !matches!(pair, [_, b' ' | b'\\'] | [b'\\', b'n' | b'r' | b't']);
        self.0.strip_suffix(b"\"").is_some_and(|opened| opened.windows(2).any(is_word))
    }

    pub fn number(self) -> f64 {
        let number = str::from_utf8(self.0).ok().and_then(|text| text.parse().ok());
        number.filter(|number: &f64| number.is_finite()).unwrap_or_default()
    }

    pub fn count(self) -> u64 {
        u64::from(self.number() as u32)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::de::IgnoredAny;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn it_takes_what_a_parser_takes(
            texts in prop::collection::vec("[a-cnt \n\r\t\"é🌲\\\\\u{1}]{0,90}", 3),
            at: prop::sample::Index,
            removed in 0..3usize,
            wrong in prop::sample::select(vec![
                "", "\0", "\"", "\\", "\\x", "\\u12", "\n", " ", ",", ":", "[", "]", "{", "}", "0", "-", ".", "e", "null",
            ]),
        ) {
            let nested = json!({ "b": [[], {}, null, true, -1.5e-7, 10, { "c": texts[1] }] });
            let mut text = json!({ "a": texts[0], "nested": nested, &texts[2]: 0 }).to_string();
            let stored = Raw::of(text.as_bytes()).field("nested").field("b").items().last().unwrap().field("c").text();
            prop_assert_eq!(stored.unwrap_or_default(), texts[1].as_str());

            let start = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + removed), wrong);
            let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            for by_fields in [false, true] {
                let mut walker = Walker::new(text.as_bytes());
                let passed = if by_fields { walker.fields(|_, it| it.items(Walker::skip)) } else { walker.skip() };
                prop_assert_eq!(passed.is_some() && walker.peek().is_none(), is_json, "{}", text);
            }
        }
    }
}
