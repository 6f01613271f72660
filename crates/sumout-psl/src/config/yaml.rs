//! YAML, from the events of `saphyr-parser`. Scalars stay as they are written, so the constant `no` is no truth value.

use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use sumout_model::{Bytes, Error, Result};

use super::document::{Content, Value, too_deep};
use crate::MAX_NESTING;

/// The most bytes that anchors and aliases may copy in all.
const MOST_COPIED: usize = 100_000_000;

pub(super) fn parse(text: &str) -> Result<Value> {
    let mut reader = Reader { events: Parser::new_from_str(text), anchors: FxHashMap::default(), copied: 0 };
    let root = reader.value(0)?.unwrap_or(Value { line: 1, content: Content::Null });
    while let Some(further) = reader.value(0)? {
        if !matches!(further.content, Content::Null) {
            return Err(further.expected("a single YAML document"));
        }
    }
    Ok(root)
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: FxHashMap<usize, Value>,
    copied: usize,
}

impl Reader<'_> {
    /// The next value; `None` at the end of a list, an object or the text.
    fn value(&mut self, depth: usize) -> Result<Option<Value>> {
        let Some(next) = self.events.next_event() else { return Ok(None) };
        let (event, span) = next.map_err(|error| {
            Error::invalid(format!("malformed YAML: {}", error.info())).at_line(error.marker().line())
        })?;
        let line = span.start.line();
        let (content, anchor) = match event {
            _ if depth > MAX_NESTING => return Err(too_deep(line)),
            Event::StreamEnd | Event::SequenceEnd | Event::MappingEnd => return Ok(None),
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) if matches!(&*text, "" | "~" | "null") => {
                (Content::Null, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Content::Scalar(text.into_owned()), anchor),
            Event::SequenceStart(anchor, _) => (Content::List(self.items(depth)?), anchor),
            Event::MappingStart(anchor, _) => {
                let mut items = self.items(depth)?.into_iter();
                (Content::Object(std::iter::from_fn(|| items.next().zip(items.next())).collect()), anchor)
            }
            Event::Alias(anchor) => {
                let unknown = || Error::invalid("an alias stands inside its own anchor").at_line(line);
                return copy(self.anchors.get(&anchor).ok_or_else(unknown)?, depth, &mut self.copied)
                    .map(Some);
            }
            _ => return self.value(depth),
        };
        let value = Value { line, content };
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&value, depth, &mut self.copied)?);
        }
        Ok(Some(value))
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Value>> {
        tight(std::iter::from_fn(|| self.value(depth + 1).transpose()))
    }
}

/// A list with no spare room, since most are short.
fn tight<T>(items: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    items.collect::<Result<Box<[T]>>>().map(Vec::from)
}

/// A copy of a value that is to stand at `depth`, within the limits.
fn copy(value: &Value, depth: usize, copied: &mut usize) -> Result<Value> {
    *copied += size_of::<Value>() + if let Content::Scalar(text) = &value.content { text.len() } else { 0 };
    if *copied > MOST_COPIED {
        return Err(value.error(format!("aliases expand past the limit of {}", Bytes(MOST_COPIED as f64))));
    }
    let mut inner = |value| copy(value, depth + 1, copied);
    let content = match &value.content {
        _ if depth > MAX_NESTING => return Err(too_deep(value.line)),
        Content::List(items) => Content::List(tight(items.iter().map(inner))?),
        Content::Object(members) => {
            Content::Object(tight(members.iter().map(|(key, value)| Ok((inner(key)?, inner(value)?))))?)
        }
        leaf => leaf.clone(),
    };
    Ok(Value { line: value.line, content })
}
