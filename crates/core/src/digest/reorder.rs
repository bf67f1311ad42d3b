//! Sorting the keys of compact JSON text, leaving every scalar as it is spelled.
//!
//! It also passes the two things that pi-subagents writes and JSON lacks: an empty array element, and
//! a bare `undefined`.

use std::cmp::Ordering;
use std::ops::Range;

use crate::base::error::fail;
use crate::{Code, Error, Result};

/// An order of keys, each given as the JSON text between its quotes.
pub trait KeyOrder {
    fn compare(left: &[u8], right: &[u8]) -> Ordering;
}

pub struct Reordered<'a> {
    pub text: Vec<u8>,
    /// The members of the outermost object: the key, and where `"key":value` lies in `text`.
    pub members: Vec<Member<'a>>,
    /// How many keys there are at all depths.
    pub key_count: usize,
}

pub struct Member<'a> {
    pub key: &'a [u8],
    pub place: Range<usize>,
}

impl Reordered<'_> {
    /// The text of a member's value.
    pub fn value(&self, member: &Member) -> &[u8] {
        &self.text[member.place.start + member.key.len() + 3..member.place.end]
    }
}

/// Sorts the keys of every object, stably. Containers may nest `max_depth` below the outermost.
pub fn reorder<O: KeyOrder>(json: &[u8], max_depth: usize) -> Result<Reordered<'_>> {
    let mut walk = Walk {
        json,
        at: 0,
        max_depth,
        out: json.to_vec(),
        members: Vec::new(),
        spare: Vec::new(),
        key_count: 0,
    };
    walk.value::<O>(0)?;
    if json.is_empty() || walk.at != json.len() {
        return Err(walk.malformed());
    }
    Ok(Reordered {
        text: walk.out,
        members: walk.members,
        key_count: walk.key_count,
    })
}

struct Walk<'a> {
    json: &'a [u8],
    at: usize,
    max_depth: usize,
    /// A copy of `json` in which each object is sorted as it closes. Sorting moves nothing across an
    /// object's braces, so an offset between members means the same in both.
    out: Vec<u8>,
    /// The members of all objects that are still open.
    members: Vec<Member<'a>>,
    spare: Vec<u8>,
    key_count: usize,
}

impl<'a> Walk<'a> {
    fn value<O: KeyOrder>(&mut self, depth: usize) -> Result<()> {
        match self.json.get(self.at) {
            Some(b'{' | b'[') if depth > self.max_depth => {
                fail!(
                    Limit,
                    "the value nests more than {} levels deep",
                    self.max_depth
                )
            }
            Some(b'{') => self.object::<O>(depth),
            Some(b'[') => {
                self.take(b'[');
                self.value::<O>(depth + 1)?;
                while self.take(b',') {
                    self.value::<O>(depth + 1)?;
                }
                self.expect(b']')
            }
            Some(b'"') => self.string().map(drop),
            _ => {
                let rest = &self.json[self.at..];
                self.at += rest
                    .iter()
                    .position(|byte| matches!(byte, b',' | b']' | b'}'))
                    .unwrap_or(rest.len());
                Ok(())
            }
        }
    }

    fn object<O: KeyOrder>(&mut self, depth: usize) -> Result<()> {
        self.take(b'{');
        let (first, body) = (self.members.len(), self.at);
        while self.json.get(self.at) != Some(&b'}') {
            if self.members.len() > first {
                self.expect(b',')?;
            }
            let start = self.at;
            let key = self.string()?;
            self.expect(b':')?;
            self.value::<O>(depth + 1)?;
            self.members.push(Member {
                key,
                place: start..self.at,
            });
        }
        let members = &mut self.members[first..];
        self.key_count += members.len();
        members.sort_by(|left, right| O::compare(left.key, right.key));
        if !members.is_sorted_by_key(|member| member.place.start) {
            self.spare.clear();
            self.spare.extend_from_slice(&self.out[body..self.at]);
            let mut start = body;
            for member in members {
                let end = start + member.place.len();
                self.out[start..end].copy_from_slice(
                    &self.spare[member.place.start - body..member.place.end - body],
                );
                member.place = start..end;
                if end < self.at {
                    self.out[end] = b',';
                }
                start = end + 1;
            }
        }
        if depth > 0 {
            self.members.truncate(first);
        }
        self.expect(b'}')
    }

    /// Passes a string, and gives the text between its quotes.
    fn string(&mut self) -> Result<&'a [u8]> {
        let rest = &self.json[self.at..];
        let mut end = 1;
        while rest.first() == Some(&b'"')
            && let Some(found) = rest.get(end..).and_then(find_quote_or_backslash)
        {
            end += found;
            if rest[end] == b'"' {
                self.at += end + 1;
                return Ok(&rest[1..end]);
            }
            end += 2;
        }
        Err(self.malformed())
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.json.get(self.at) == Some(&byte);
        if found {
            self.at += 1;
        }
        found
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.take(byte) {
            Ok(())
        } else {
            Err(self.malformed())
        }
    }

    #[cold]
    fn malformed(&self) -> Error {
        Code::Invalid.error(format!("the text is not compact JSON at byte {}", self.at))
    }
}

/// Most strings are short, and for those one look at sixteen bytes beats a call to `memchr2`.
#[inline]
fn find_quote_or_backslash(text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 255;
    if let Some(head) = text.first_chunk::<16>() {
        let word = u128::from_le_bytes(*head);
        let zero_bytes = |word: u128| word.wrapping_sub(ONES) & !word & (ONES * 0x80);
        let found = zero_bytes(word ^ (ONES * 0x22)) | zero_bytes(word ^ (ONES * 0x5c));
        if found != 0 {
            return Some(found.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr2(b'"', b'\\', text)
}

/// The UTF-16 units of a key, given as the JSON text between its quotes.
pub fn units(key: &[u8]) -> Vec<u16> {
    let text = String::from_utf8_lossy(key);
    let (mut chars, mut units) = (text.chars(), Vec::with_capacity(key.len()));
    while let Some(next) = chars.next() {
        let plain = match if next == '\\' { chars.next() } else { None } {
            None => next,
            Some('u') => {
                units.push(
                    u16::from_str_radix(&chars.by_ref().take(4).collect::<String>(), 16)
                        .unwrap_or(0xfffd),
                );
                continue;
            }
            Some('b') => '\x08',
            Some('f') => '\x0c',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some(other) => other,
        };
        units.extend_from_slice(plain.encode_utf16(&mut [0; 2]));
    }
    units
}
