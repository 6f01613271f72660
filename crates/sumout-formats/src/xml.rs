//! An XML document as a tree whose elements know their place, for errors.

use std::borrow::Cow;
use std::fmt::Display;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use sumout_model::{Error, Result};

use crate::text::{Cursor, quoted};
use crate::weight::whole_weight;

/// The most levels of elements.
const MAX_DEPTH: usize = 200;

pub(crate) struct Element<'a> {
    pub(crate) place: Cursor<'a>,
    pub(crate) name: &'a str,
    attributes: Box<[(Box<str>, Box<str>)]>,
    /// What stands between its children, each piece with its place.
    pieces: Vec<(usize, Cow<'a, str>)>,
    pub(crate) children: Vec<Element<'a>>,
}

impl<'a> Element<'a> {
    /// The root of a document. A DTD is passed over, so an entity that it defines is an error where it is used.
    pub(crate) fn parse(text: &'a str) -> Result<Self> {
        // The parser would pass over a byte-order mark without counting its bytes.
        let text = text.trim_start_matches('\u{feff}');
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let (mut open, mut root) = (Vec::<Self>::new(), None);
        loop {
            let place = Cursor { text, at: reader.buffer_position() as usize };
            let piece = match reader.read_event().map_err(|error| malformed(place, error))? {
                Event::Start(_) if root.is_some() => return Err(place.expected("the end of file")),
                Event::Start(_) if open.len() == MAX_DEPTH => {
                    return Err(
                        place.error(format!("elements are nested past the limit of {MAX_DEPTH} levels"))
                    );
                }
                Event::Start(tag) | Event::Empty(tag) => {
                    open.push(Self::opened(place, &tag)?);
                    continue;
                }
                Event::End(_) => {
                    match (open.pop().map(Self::closed), open.last_mut()) {
                        (closed, Some(parent)) => parent.children.extend(closed),
                        (closed, None) => root = closed,
                    }
                    continue;
                }
                Event::Text(text) => text.into_inner(),
                Event::CData(text) => text.into_inner(),
                Event::GeneralRef(name) => {
                    let reference = format!("&{};", &*name);
                    unescape(&reference).map_err(|error| malformed(place, error))?.into_owned().into()
                }
                Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) => continue,
                Event::Eof => {
                    let wanted =
                        open.last().map_or("an element".to_owned(), |last| format!("`</{}>`", last.name));
                    return root.ok_or_else(|| place.expected(wanted));
                }
            };
            match open.last_mut() {
                Some(element) => element.pieces.push((place.at, piece)),
                None => stray(place, &piece, "outside the root element")?,
            }
        }
    }

    fn opened(place: Cursor<'a>, tag: &BytesStart) -> Result<Self> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| malformed(place, error))?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let value = value.map_err(|error| malformed(place, error))?.into();
            attributes.push((attribute.key.as_ref().into(), value));
        }
        // The name follows the `<`, and may have a prefix.
        let end = place.at + 1 + tag.name().as_ref().len();
        let name = place.text.get(end - tag.local_name().as_ref().len()..end).unwrap_or_default();
        Ok(Self { place, name, attributes: attributes.into(), pieces: Vec::new(), children: Vec::new() })
    }

    /// Without the white space between its children, and without spare room: a document is mostly small elements.
    fn closed(mut self) -> Self {
        if !self.children.is_empty() {
            self.pieces.retain(|(_, piece)| !piece.trim_ascii().is_empty());
        }
        self.pieces.shrink_to_fit();
        self.children.shrink_to_fit();
        self
    }

    /// Whether it has this name, in any letter case.
    pub(crate) fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    /// Fails if it holds text, or a child of another name than these.
    pub(crate) fn allow(&self, names: &[&str]) -> Result<()> {
        let name = &self.name;
        if let Some(other) = self.children.iter().find(|child| !names.iter().any(|name| child.is(name))) {
            let (found, known) = (&other.name, names.join(">, <"));
            return Err(other
                .place
                .error(format!("<{found}> is not supported in <{name}>; expected <{known}>")));
        }
        let mut pieces = self.pieces.iter();
        pieces.try_for_each(|(at, piece)| {
            stray(Cursor { at: *at, ..self.place }, piece, format_args!("in <{name}>"))
        })
    }

    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.is(name))
    }

    pub(crate) fn optional(&self, name: &str) -> Result<Option<&Self>> {
        let mut found = self.all(name);
        match (found.next(), found.next()) {
            (_, Some(second)) => {
                Err(second.place.error(format!("<{}> may hold only one <{name}>", self.name)))
            }
            (first, None) => Ok(first),
        }
    }

    pub(crate) fn one(&self, name: &str) -> Result<&Self> {
        self.optional(name)?.ok_or_else(|| self.place.error(format!("this <{}> has no <{name}>", self.name)))
    }

    /// Its text, without the white space around it. It may have no children.
    pub(crate) fn text(&self) -> Result<Cow<'_, str>> {
        if let Some(child) = self.children.first() {
            return Err(child
                .place
                .error(format!("expected text in <{}>, found <{}>", self.name, child.name)));
        }
        Ok(match &self.pieces[..] {
            [(_, only)] => only.trim_ascii().into(),
            pieces => {
                pieces.iter().map(|(_, piece)| &**piece).collect::<String>().trim_ascii().to_owned().into()
            }
        })
    }

    /// The weights that its text lists.
    pub(crate) fn weights(&self) -> Result<Vec<f64>> {
        let weight = |word: &str| whole_weight(word).map_err(|error| self.place_of(word).locate(error));
        self.text()?.split_ascii_whitespace().map(weight).collect()
    }

    /// Where a word of its text first stands.
    #[cold]
    fn place_of(&self, word: &str) -> Cursor<'a> {
        let mut places = self.pieces.iter().filter_map(|(at, piece)| {
            let found = piece.split_ascii_whitespace().find(|&other| other == word)?;
            Some(at + found.as_ptr().addr() - piece.as_ptr().addr())
        });
        Cursor { at: places.next().unwrap_or(self.place.at), ..self.place }
    }
}

/// Fails unless a piece of text is white space.
fn stray(place: Cursor, piece: &str, within: impl Display) -> Result<()> {
    let Some(word) = piece.split_ascii_whitespace().next() else { return Ok(()) };
    let place = Cursor { at: place.at + piece.len() - piece.trim_ascii_start().len(), ..place };
    Err(place.error(format!("expected an element, found the text {} {within}", quoted(word))))
}

fn malformed(place: Cursor, cause: impl Display) -> Error {
    place.error(format!("malformed XML: {}", cause.to_string().replace("end of input", "end of file")))
}
