//! JSON as PSL reads it: with `//`, `/* */` and `#` comments, single quotes, trailing commas, and numbers with a
//! leading `+` or zeros.

use sumout_formats::reading::{Source, Span};
use sumout_model::{Error, Result};

use super::document::{Content, Value, too_deep};
use crate::MAX_NESTING;

pub(super) fn parse(text: &str) -> Result<Value> {
    let mut reader = Reader::new(text);
    let root = reader.value(0)?;
    if reader.peek()?.is_some() { Err(reader.expected("the end of file")) } else { Ok(root) }
}

/// The first thing that `judge` says of the keys of a document's outermost object, as far as it can be read.
pub(super) fn find_key<T>(text: &str, judge: impl Fn(&str) -> Option<T>) -> Option<T> {
    let mut reader = Reader::new(text);
    reader.expect(b'{', "").ok()?;
    loop {
        if let Some(verdict) = judge(reader.key().ok()?.text("").ok()?) {
            return Some(verdict);
        }
        reader.value(1).and_then(|_| reader.expect(b',', "")).ok()?;
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    line: usize,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, at: 0, line: 1 }
    }

    /// Passes white space and comments, and gives the next byte.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = &self.text[self.at..];
            let length = match rest.as_bytes() {
                [b'#', ..] | [b'/', b'/', ..] => rest.find(['\n', '\r']).unwrap_or(rest.len()),
                [b'/', b'*', ..] => {
                    4 + rest[2..].find("*/").ok_or_else(|| self.error("this comment is not closed"))?
                }
                _ => rest.len() - rest.trim_start().len(),
            };
            if length == 0 {
                return Ok(rest.bytes().next());
            }
            self.line += rest[..length].matches('\n').count().max(rest[..length].matches('\r').count());
            self.at += length;
        }
    }

    /// The run of characters here that could be a number or a word.
    fn word(&self) -> &'a str {
        let rest = &self.text[self.at..];
        let is_inside = |letter: char| letter.is_alphanumeric() || matches!(letter, '+' | '-' | '.' | '_');
        &rest[..rest.find(|letter| !is_inside(letter)).unwrap_or(rest.len())]
    }

    fn here(&self) -> (Source<'a>, Span) {
        let letter = self.text[self.at..].chars().next().map_or(0, char::len_utf8);
        let span = Span { start: self.at, end: self.at + self.word().len().max(letter) };
        (Source { text: self.text, is_file: true }, span)
    }

    fn error(&self, cause: &str) -> Error {
        let (source, span) = self.here();
        source.error(span, cause)
    }

    fn expected(&self, wanted: &str) -> Error {
        let (source, span) = self.here();
        source.expected(span, wanted)
    }

    fn accept(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    fn expect(&mut self, byte: u8, wanted: &str) -> Result<()> {
        if self.accept(byte)? { Ok(()) } else { Err(self.expected(wanted)) }
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        let (first, line) = (self.peek()?, self.line);
        let content = match first {
            _ if depth > MAX_NESTING => return Err(too_deep(line)),
            Some(b'[') => Content::List(self.sequence(b']', |reader| reader.value(depth + 1))?),
            Some(b'{') => {
                Content::Object(self.sequence(b'}', |reader| Ok((reader.key()?, reader.value(depth + 1)?)))?)
            }
            Some(b'"' | b'\'') => Content::Scalar(self.string()?),
            _ => {
                let word = self.word();
                let content = match word {
                    "null" => Content::Null,
                    "true" | "false" => Content::Scalar(word.to_owned()),
                    _ if word.parse::<f64>().is_ok_and(f64::is_finite) => Content::Scalar(word.to_owned()),
                    _ => {
                        return Err(
                            self.expected("a value: a string in quotes, a number, a list or an object")
                        );
                    }
                };
                self.at += word.len();
                content
            }
        };
        Ok(Value { line, content })
    }

    /// The items from the opening bracket here to its `closer`.
    fn sequence<T>(&mut self, closer: u8, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.accept(closer)? {
            items.push(item(self)?);
            if !self.accept(b',')? && self.peek()? != Some(closer) {
                return Err(self.expected(&format!("`,` or `{}`", char::from(closer))));
            }
        }
        items.shrink_to_fit();
        Ok(items)
    }

    /// A key, with its colon.
    fn key(&mut self) -> Result<Value> {
        let Some(b'"' | b'\'') = self.peek()? else { return Err(self.expected("a key in quotes")) };
        let key = Value { line: self.line, content: Content::Scalar(self.string()?) };
        self.expect(b':', "`:`").map(|()| key)
    }

    fn string(&mut self) -> Result<String> {
        let mut letters = self.text[self.at..].chars();
        let (quote, mut units) = (letters.next(), Vec::new());
        loop {
            let letter = match letters.next() {
                None | Some('\n' | '\r') => return Err(self.error("this string is not closed on its line")),
                closer if closer == quote => break,
                Some('\\') => match letters.next() {
                    Some(same @ ('"' | '\'' | '\\' | '/')) => same,
                    Some('b') => '\u{8}',
                    Some('f') => '\u{c}',
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    other => {
                        let digits = letters.by_ref().take(4).collect::<String>();
                        let unit = u16::from_str_radix(&digits, 16).ok().filter(|_| other == Some('u'));
                        let cause = r"this string has an unknown escape; write `\\` for a backslash";
                        units.push(unit.ok_or_else(|| self.error(cause))?);
                        continue;
                    }
                },
                Some(letter) => letter,
            };
            units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
        }
        self.at = self.text.len() - letters.as_str().len();
        Ok(String::from_utf16_lossy(&units))
    }
}
