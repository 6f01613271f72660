//! The tokens of the rule language.

use sumout_formats::reading::{Span, legible};

use super::Fault;

/// Longest first, so that the first match is the token.
const SYMBOLS: &[&str] = &[
    "&&", "||", "->", ">>", "<-", "<<", "==", "!=", "~=", "<=", ">=", "^1", "^2", "!", "~", "&", "|", "-",
    "%", "^", "=", "+", "*", "/", "(", ")", "[", "]", "{", "}", ",", ":", ".", "@",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Name,
    Constant,
    Number,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    /// As written, with any quotes.
    pub(super) text: &'a str,
    pub(super) span: Span,
    pub(super) line: usize,
}

/// All tokens of a text. The last is [`Kind::End`].
pub(super) fn scan(text: &str) -> Result<Vec<Token<'_>>, Fault> {
    let (mut tokens, mut at, mut line) = (Vec::new(), 0, 1);
    loop {
        let rest = &text[at..];
        let fault = |length: usize, cause: &str| Fault::new(Span { start: at, end: at + length }, cause);
        let run = |accept: fn(char) -> bool| rest.find(|letter| !accept(letter)).unwrap_or(rest.len());
        let (kind, length) = match rest.as_bytes() {
            [] => (Some(Kind::End), 0),
            [b'#', ..] | [b'/', b'/', ..] => (None, run(|letter| !matches!(letter, '\n' | '\r'))),
            [b'/', b'*', ..] => {
                (None, 4 + rest[2..].find("*/").ok_or_else(|| fault(2, "this comment is not closed"))?)
            }
            [b'\'' | b'"', ..] => (Some(Kind::Constant), constant(rest).map_err(|cause| fault(1, &cause))?),
            [b'0'..=b'9', ..] => (Some(Kind::Number), number(rest.as_bytes())),
            [b'.', b'0'..=b'9', ..] => return Err(fault(2, "a number needs a digit before its point")),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$', ..] => (
                Some(Kind::Name),
                run(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$')),
            ),
            _ if rest.starts_with(char::is_whitespace) => (None, run(char::is_whitespace)),
            _ => match (SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol)), rest.chars().next()) {
                (Some(symbol), _) => (Some(Kind::Symbol), symbol.len()),
                (_, Some('<' | '>')) => {
                    return Err(fault(1, "a relation is `<=`, `>=` or `=`; none is strict"));
                }
                (_, letter) => {
                    let letter = letter.unwrap_or_default();
                    return Err(fault(letter.len_utf8(), &format!("{letter:?} has no meaning in a rule")));
                }
            },
        };
        let (span, piece) = (Span { start: at, end: at + length }, &rest[..length]);
        tokens.extend(kind.map(|kind| Token { kind, text: piece, span, line }));
        if kind == Some(Kind::End) {
            return Ok(tokens);
        }
        line += piece.matches('\n').count().max(piece.matches('\r').count());
        at = span.end;
    }
}

/// The length of the number at the start. A point with no digit after it is a full stop.
fn number(text: &[u8]) -> usize {
    let digits = |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = digits(0);
    if let [b'.', b'0'..=b'9', ..] = text[end..] {
        end = digits(end + 1);
    }
    match text[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'-' | b'+', b'0'..=b'9', ..] => digits(end + 2),
        _ => end,
    }
}

/// The length of the constant at the start, with its quotes.
fn constant(text: &str) -> Result<usize, String> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        at += match bytes[at..] {
            [b'\\', b'\\' | b'\'' | b'"' | b't' | b'n' | b'r', ..] => 2,
            [b'\\', ..] => return Err(r#"the escapes in a constant are \\ \' \" \t \n and \r"#.to_owned()),
            [] | [b'\n' | b'\r', ..] => return Err("this constant is not closed on its line".to_owned()),
            [byte, ..] if byte == bytes[0] => {
                return legible(&text[1..at]).map(|_| at + 1).map_err(|error| error.to_string());
            }
            _ => 1,
        };
    }
}

/// The text that a constant stands for.
pub(super) fn unquote(token: &str) -> String {
    let mut letters = token[1..token.len() - 1].chars();
    let next = || match letters.next()? {
        '\\' => letters.next().map(|escaped| match escaped {
            't' => '\t',
            'n' => '\n',
            'r' => '\r',
            other => other,
        }),
        letter => Some(letter),
    };
    std::iter::from_fn(next).collect()
}
