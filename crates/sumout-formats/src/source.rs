//! Compiler-style errors: the cause, then the line at fault with the place underlined.

use std::fmt::Display;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use sumout_model::Error;

use crate::text::{Cursor, quoted};

/// The characters of a long line that are shown before the place at fault, and from it on.
const SHOWN: (usize, usize) = (40, 60);

/// A range of bytes in a text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }
}

/// A piece of a text, of one of a format's kinds.
#[derive(Clone, Copy)]
pub(crate) struct Token<'a, Kind> {
    pub(crate) kind: Kind,
    /// As written, with any quotes, so that a quoted name never equals a keyword.
    pub(crate) text: &'a str,
    pub(crate) span: Span,
}

/// A text that errors can point into.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// All of it.
    pub text: &'a str,
    /// Whether it is a whole file, rather than one formula or term.
    pub is_file: bool,
}

impl<'a> Source<'a> {
    /// The text of a span.
    pub fn slice(self, span: Span) -> &'a str {
        &self.text[span.start..span.end]
    }

    /// The error that something else should be at `span`.
    #[cold]
    pub fn expected(self, span: Span, wanted: impl Display) -> Error {
        let found = match self.slice(span) {
            "" if self.is_file => "the end of file".to_owned(),
            "" => "the end of the text".to_owned(),
            "\n" | "\r" => "the end of the line".to_owned(),
            text => quoted(text),
        };
        self.error(span, format!("expected {wanted}, found {found}"))
    }

    /// An error at `span`. The end of the text is shown after the last thing in it.
    #[cold]
    pub fn error(self, span: Span, cause: impl Display) -> Error {
        let start = if span.start < self.text.len() { span.start } else { self.text.trim_end().len() };
        let line = Cursor { text: self.text, at: start }.line();
        let before = self.text[..start].rsplit(['\n', '\r']).next().unwrap_or_default();
        let after = self.text[start..].split(['\n', '\r']).next().unwrap_or_default();
        let lead = match before.char_indices().nth_back(SHOWN.0) {
            Some((cut, _)) => format!("...{}", &before[cut..]),
            None => before.to_owned(),
        };
        let cut = after.char_indices().nth(SHOWN.1).map_or(after.len(), |(cut, _)| cut);
        let excerpt = [lead.as_str(), &after[..cut], if cut < after.len() { "..." } else { "" }].concat();
        let marked = lead.len()..lead.len() + cut.min(span.end - span.start);
        let snippet =
            Snippet::source(excerpt).line_start(line).annotation(AnnotationKind::Primary.span(marked));
        let picture =
            Renderer::plain().term_width(500).render(&[Group::with_level(Level::ERROR).element(snippet)]);
        let error = Error::invalid(format!("{cause}\n{}", picture.trim_end()));
        if self.is_file { error.at_line(line) } else { error }
    }
}
