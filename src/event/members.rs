//! Finds the members of a JSON object, each as its key and the text of its value.

use jiter::{Jiter, JiterError};

/// Values that are nested deeper are left to the full parser.
const MAX_DEPTH: u8 = 8;

/// It fails unless all of `json` is one sound object. Members may then have been given already, and
/// a member may be given twice.
#[inline]
pub(super) fn for_each_member<'a>(
    json: &'a str,
    mut take: impl FnMut(&str, &'a str),
) -> Result<(), JiterError> {
    if scan_simple(json, &mut take).is_some() {
        return Ok(());
    }
    parse(json, take)
}

#[inline(never)]
fn parse<'a>(json: &'a str, mut take: impl FnMut(&str, &'a str)) -> Result<(), JiterError> {
    let mut parser = Jiter::new(json.as_bytes());
    let mut next = parser.next_object()?.map(compact_str::CompactString::from);
    while let Some(key) = next {
        let (value, start) = (parser.peek()?, parser.current_index());
        parser.known_skip(value)?;
        take(&key, &json[start..parser.current_index()]);
        next = parser.next_key()?.map(Into::into);
    }
    parser.finish()
}

/// Nearly all events are on one line and have no escape. A string then ends at the next quote,
/// which makes this several times faster than a parser. It gives up on anything else.
#[inline]
fn scan_simple<'a>(json: &'a str, take: &mut impl FnMut(&str, &'a str)) -> Option<()> {
    // Without an early exit, this compiles to vector instructions.
    if json.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'\\')) {
        return None;
    }
    let mut scanner = Scanner { json, at: 0 };
    scanner.object(MAX_DEPTH, take)?;
    (scanner.at == json.len()).then_some(())
}

struct Scanner<'a> {
    json: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    fn object(&mut self, depth: u8, take: &mut impl FnMut(&str, &'a str)) -> Option<()> {
        self.list(*b"{}", |scanner| {
            let key = scanner.string()?;
            scanner.separator(b':')?;
            let start = scanner.at;
            scanner.value(depth)?;
            take(key, scanner.json.get(start..scanner.at)?);
            Some(())
        })
    }

    #[inline(always)]
    fn list(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.skip(open)?;
        if self.skip(close).is_some() {
            return Some(());
        }
        loop {
            item(self)?;
            if self.separator(b',').is_none() {
                return self.skip(close);
            }
        }
    }

    #[inline(always)]
    fn value(&mut self, depth: u8) -> Option<()> {
        match self.rest().first()? {
            b'"' => self.string().map(drop),
            b'-' | b'0'..=b'9' => self.number(),
            _ => self.other_value(depth.checked_sub(1)?),
        }
    }

    fn other_value(&mut self, depth: u8) -> Option<()> {
        match self.rest() {
            [b'{', ..] => self.object(depth, &mut |_, _| {}),
            [b'[', ..] => self.list(*b"[]", |scanner| scanner.value(depth)),
            rest => {
                let mut words = ["true", "false", "null"].into_iter();
                self.at += words.find(|word| rest.starts_with(word.as_bytes()))?.len();
                Some(())
            }
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Option<&'a str> {
        self.skip(b'"')?;
        let start = self.at;
        self.at += position(self.rest(), b'"')? + 1;
        self.json.get(start..self.at - 1)
    }

    /// One with an exponent is refused by whatever is expected next.
    #[inline(always)]
    fn number(&mut self) -> Option<()> {
        self.skip(b'-');
        self.skip(b'0').or_else(|| self.digits())?;
        self.skip(b'.').map_or(Some(()), |()| self.digits())
    }

    #[inline(always)]
    fn digits(&mut self) -> Option<()> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        (1..=40).contains(&count).then_some(())
    }

    /// Python writes a space after it.
    #[inline(always)]
    fn separator(&mut self, byte: u8) -> Option<()> {
        self.skip(byte)?;
        self.skip(b' ');
        Some(())
    }

    #[inline(always)]
    fn skip(&mut self, byte: u8) -> Option<()> {
        (*self.json.as_bytes().get(self.at)? == byte).then(|| self.at += 1)
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.json.as_bytes().get(self.at..).unwrap_or_default()
    }
}

/// `memchr` for texts so short that calling it would take longer than the search.
#[inline(always)]
pub(super) fn position(bytes: &[u8], wanted: u8) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, rest) = bytes.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        // The lowest bit that is set is in the first byte that the `^` has made zero.
        let word = u64::from_le_bytes(word) ^ (ONES * u64::from(wanted));
        let zeros = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if zeros != 0 {
            return Some(8 * index + zeros.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + rest.iter().position(|&byte| byte == wanted)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = r#"{"a":"é, long: }", "n": -10.25,"z":0,"m":{"l":[1,[],{},true,null,"x"],"f":false},"":""}"#;

    /// Every change of one byte into one that means something in JSON, and every removal.
    #[test]
    fn what_the_scanner_takes_the_parser_takes_in_the_same_way() {
        let mut taken = 0;
        for (at, old) in LINE.char_indices() {
            for new in r#"" \ { } [ ] , : . - 0 7 e t"#.split(' ').chain(["", " ", "\n"]) {
                let line = [&LINE[..at], new, &LINE[at + old.len_utf8()..]].concat();
                let (mut scanned, mut parsed) = (Vec::new(), Vec::new());
                if scan_simple(&line, &mut |key, it| scanned.push((key.to_owned(), it))).is_some() {
                    parse(&line, |key, it| parsed.push((key.to_owned(), it))).expect(&line);
                    assert_eq!(scanned, parsed, "{line}");
                    taken += 1;
                }
            }
        }
        assert!(taken > 200, "{taken}");
    }
}
