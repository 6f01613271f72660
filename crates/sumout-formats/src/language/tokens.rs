//! The tokens of the model language, and the spelling of names.

use std::borrow::Cow;

use sumout_model::{Error, Result};

use crate::source::{Source, Span};
use crate::text::{Cursor, legible, quoted};

/// The words that are never names unless quoted. Other keywords are known by their position.
const RESERVED: &[&str] = &["and", "or", "not", "if", "then", "else", "when", "true", "false"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Word,
    Quoted,
    Number,
    Symbol,
    /// The end of a statement: of a line outside brackets, or of the text.
    End,
}

pub(super) type Token<'a> = crate::source::Token<'a, Kind>;

impl Token<'_> {
    pub(super) fn is_name(&self) -> bool {
        self.kind == Kind::Quoted || (self.kind == Kind::Word && !RESERVED.contains(&self.text))
    }
}

/// A text as tokens, with one of lookahead.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    pub(super) source: Source<'a>,
    /// The token that [`Self::take`] gives next.
    pub(super) next: Token<'a>,
    cursor: Cursor<'a>,
    /// The brackets that are open.
    open: Vec<Span>,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(source: Source<'a>) -> Result<Self> {
        let next = Token { kind: Kind::End, text: "", span: Span::default() };
        let mut tokens = Self { source, next, cursor: Cursor::new(source.text), open: Vec::new() };
        tokens.take().map(|_| tokens)
    }

    pub(super) fn take(&mut self) -> Result<Token<'a>> {
        match self.next.text {
            "(" | "[" | "{" => self.open.push(self.next.span),
            ")" | "]" | "}" => drop(self.open.pop()),
            _ => {}
        }
        self.skip_blanks();
        let start = self.cursor.at;
        let kind = self.scan();
        let span = Span { start, end: self.cursor.at };
        let kind = kind.map_err(|cause| self.source.error(span, cause))?;
        Ok(std::mem::replace(&mut self.next, Token { kind, text: self.source.slice(span), span }))
    }

    /// Takes all from the next token, an opening bracket, to the end of `span`, whatever it holds.
    pub(super) fn take_through(&mut self, span: Span) -> Result<()> {
        (self.cursor.at, self.next.text) = (span.end, "");
        self.take().map(drop)
    }

    /// The token after the next.
    pub(super) fn second(&self) -> Result<Token<'a>> {
        let mut ahead = self.clone();
        ahead.take().map(|_| ahead.next)
    }

    /// Takes the next token if it is `text`.
    pub(super) fn accept(&mut self, text: &str) -> Result<bool> {
        if self.next.text == text { self.take().map(|_| true) } else { Ok(false) }
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text)? { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// The error that the next token is not what was wanted. An open bracket swallows the lines after
    /// it, so it gets the blame if the text ends, or if a line starts with a word that does not fit.
    #[cold]
    pub(super) fn expected(&self, wanted: &str) -> Error {
        let Token { kind, text, span } = self.next;
        let starts_line =
            self.source.text[..span.start].trim_end_matches([' ', '\t']).ends_with(['\n', '\r']);
        let advice = match (self.open.last(), text) {
            (Some(&bracket), _) if kind == Kind::End || (kind == Kind::Word && starts_line) => {
                let limit = match kind {
                    Kind::End if self.source.is_file => "the end of file".to_owned(),
                    Kind::End => "the end of the text".to_owned(),
                    _ => format!(
                        "{} on line {}",
                        quoted(text),
                        Cursor { at: span.start, ..self.cursor }.line()
                    ),
                };
                let cause = format!("this bracket is not closed: expected {wanted} before {limit}");
                return self.source.error(bracket, cause);
            }
            (_, "=") => " (equality is `==`)",
            (_, "&&" | "||") => " (write `and` or `or`)",
            (_, "**") => " (a power is `^`)",
            (None, ",") => " (a decimal mark is a point)",
            _ => "",
        };
        self.source.expected(span, format!("{wanted}{advice}"))
    }

    fn letter(&self) -> Option<char> {
        self.cursor.text[self.cursor.at..].chars().next()
    }

    fn skip_letters(&mut self, accept: impl Fn(char) -> bool) {
        let rest = &self.cursor.text[self.cursor.at..];
        self.cursor.at += rest.find(|letter| !accept(letter)).unwrap_or(rest.len());
    }

    fn skip_blanks(&mut self) {
        let lines_matter = self.source.is_file && self.open.is_empty();
        loop {
            self.skip_letters(|letter| {
                letter.is_whitespace() && !(lines_matter && matches!(letter, '\n' | '\r'))
            });
            if self.cursor.peek() != Some(b'#') {
                return;
            }
            self.cursor.skip_line();
        }
    }

    fn scan(&mut self) -> Result<Kind> {
        let (kind, length) = match self.cursor.rest() {
            [] => (Kind::End, 0),
            [b'\n' | b'\r', ..] => (Kind::End, 1),
            [b'"', ..] => return self.scan_quoted(),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => return self.scan_number(),
            [b'<', b'-', b'>', ..] => (Kind::Symbol, 3),
            [b'<' | b'>' | b'=' | b'!', b'=', ..] | [b'-', b'>', ..] => (Kind::Symbol, 2),
            [first @ (b'&' | b'|' | b'*'), second, ..] if first == second => (Kind::Symbol, 2),
            _ => match self.letter().unwrap_or_default() {
                letter if starts_word(letter) => {
                    self.skip_letters(continues_word);
                    (Kind::Word, 0)
                }
                char::REPLACEMENT_CHARACTER => {
                    return Err(Error::invalid("the text is not UTF-8; save the file as UTF-8"));
                }
                letter => (Kind::Symbol, letter.len_utf8()),
            },
        };
        self.cursor.at += length;
        Ok(kind)
    }

    fn scan_number(&mut self) -> Result<Kind> {
        let start = self.cursor.at;
        self.cursor.skip_while(|byte| byte.is_ascii_digit() || byte == b'.');
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
            self.cursor.rest()
        {
            self.cursor.at += 2;
            self.cursor.skip_while(|byte| byte.is_ascii_digit());
        }
        if !self.letter().is_some_and(continues_word) {
            return Ok(Kind::Number);
        }
        self.skip_letters(continues_word);
        Err(Error::invalid(format!(
            "{} is not a number; a product needs `*`, and a name that starts with a digit needs double quotes",
            quoted(&self.cursor.text[start..self.cursor.at])
        )))
    }

    fn scan_quoted(&mut self) -> Result<Kind> {
        let start = self.cursor.at;
        self.cursor.at += 1;
        loop {
            self.cursor.skip_while(|byte| !matches!(byte, b'"' | b'\\' | b'\n' | b'\r'));
            match self.cursor.rest() {
                [b'\\', b'"' | b'\\', ..] => self.cursor.at += 2,
                [b'\\', ..] => {
                    return Err(Error::invalid(r#"in a quoted name, `\` must be followed by `"` or `\`"#));
                }
                [b'"', ..] => break,
                _ => return Err(Error::invalid("this quoted name is not closed on its line")),
            }
        }
        self.cursor.at += 1;
        legible(&self.cursor.text[start..self.cursor.at]).map(|_| Kind::Quoted)
    }
}

fn starts_word(letter: char) -> bool {
    letter.is_alphabetic() || letter == '_'
}

fn continues_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The name that a word or a quoted token stands for.
pub(super) fn unquote(token: &str) -> Cow<'_, str> {
    let Some(inner) = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return Cow::Borrowed(token);
    };
    if !inner.contains('\\') {
        return Cow::Borrowed(inner);
    }
    let mut letters = inner.chars();
    std::iter::from_fn(|| {
        letters.next().and_then(|letter| if letter == '\\' { letters.next() } else { Some(letter) })
    })
    .collect()
}

/// A name as a token: quoted unless it is an identifier.
pub(super) fn spell(name: &str) -> String {
    if name.starts_with(starts_word) && name.chars().all(continues_word) && !RESERVED.contains(&name) {
        return name.to_owned();
    }
    format!("\"{}\"", name.replace('\\', r"\\").replace('"', "\\\""))
}
