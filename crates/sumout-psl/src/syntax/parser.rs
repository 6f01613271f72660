//! Rules from tokens, by recursive descent: the frame of a rule, atoms and comparisons.
//!
//! Nothing marks the end of a weighted rule. It takes as much as it can, and gives some back only if what follows
//! would then be no rule.

use sumout_formats::reading::Span;
use sumout_model::{Rational, parse_rational, to_f64};

use super::tokens::{Kind, Token, unquote};
use super::{Argument, Atom, Body, Cause, Comparison, Fault, MAX_ATOMS, MAX_NESTING, Rule, Test};

pub(super) type Parsed<T> = Result<T, Fault>;

/// The most earlier ends of a weighted rule that are tried.
const MOST_ENDS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Parser<'a> {
    text: &'a str,
    tokens: &'a [Token<'a>],
    at: usize,
    /// The tokens from here on are not the current rule's.
    limit: usize,
    depth: usize,
    atoms: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, tokens: &'a [Token<'a>]) -> Self {
        Self { text, tokens, at: 0, limit: 0, depth: 0, atoms: 0 }
    }

    pub(super) fn rules(mut self, is_file: bool) -> Parsed<Vec<Rule>> {
        let (mut rules, mut next_weight) = (Vec::new(), 0);
        while self.tokens[self.at].kind != Kind::End {
            let line = self.tokens[self.at].line;
            let weight = self.weight()?;
            next_weight = next_weight.max(self.at);
            while self.tokens[next_weight].kind != Kind::End && !self.is_weight(next_weight) {
                next_weight += 1;
            }
            self.limit = next_weight;
            let rule = self.longest_rule(weight)?;
            rules.push(Rule { line: is_file.then_some(line), ..rule });
        }
        Ok(rules)
    }

    fn is_weight(&self, at: usize) -> bool {
        let at = at + usize::from(self.tokens[at].text == "-");
        self.tokens[at].kind == Kind::Number && self.tokens[at + 1].text == ":"
    }

    fn weight(&mut self) -> Parsed<Option<Rational>> {
        if !self.is_weight(self.at) {
            return Ok(None);
        }
        self.limit = self.tokens.len() - 1;
        let is_negative = self.accept(&["-"]);
        let weight = self.number()?;
        self.at += 1;
        Ok(Some(if is_negative { -weight } else { weight }))
    }

    /// The longest reading of a rule after which another can start.
    fn longest_rule(&mut self, weight: Option<Rational>) -> Parsed<Rule> {
        let start = *self;
        let greedy = self.rule(weight.clone());
        let is_followed_well = |mut rest: Self| {
            rest.limit = start.limit;
            rest.at == rest.limit || rest.rule(None).is_ok()
        };
        if weight.is_none() || (greedy.is_ok() && is_followed_well(*self)) {
            return greedy;
        }
        let may_end = |&end: &usize| {
            let (last, next) = (self.tokens[end - 1], self.tokens[end]);
            last.line < next.line || (last.kind, next.kind) == (Kind::Number, Kind::Name)
        };
        for limit in (start.at + 1..self.at).rev().filter(may_end).take(MOST_ENDS) {
            let mut shorter = Self { limit, ..start };
            if let Ok(rule) = shorter.rule(weight.clone())
                && shorter.at == limit
                && is_followed_well(shorter)
            {
                *self = shorter;
                return Ok(rule);
            }
        }
        greedy
    }

    fn rule(&mut self, weight: Option<Rational>) -> Parsed<Rule> {
        self.atoms = 0;
        let (first, mut as_logical) = (self.at, *self);
        let mut body = match self.linear() {
            Ok(linear) => Body::Arithmetic(linear),
            Err(fault) => {
                let clause = as_logical.clause();
                if self.at > as_logical.at {
                    return Err(fault);
                }
                *self = as_logical;
                Body::Logical(clause?)
            }
        };
        let squared = weight.is_some() && self.peek().text == "^2";
        match (&weight, self.peek().text) {
            (Some(_), "^") => return Err(self.expected("the exponent `^1` or `^2`, without a space")),
            (Some(_), ".") => return Err(self.fault("a rule has a weight or a full stop, not both")),
            (Some(_), _) => _ = self.accept(&["^1", "^2"]),
            (None, _) => self.expect(".", "a full stop, since the rule has no weight")?,
        }
        while self.peek().text == "{" {
            let Body::Arithmetic(linear) = &mut body else {
                return Err(self.fault("only an arithmetic rule has filters"));
            };
            self.at += 1;
            let variable = self.name("a summation variable")?;
            self.expect(":", "`:`")?;
            linear.filters.push((variable, self.condition()?));
            self.expect("}", "`&`, `|` or `}`")?;
        }
        Ok(Rule { weight, squared, body, text: self.written_since(first), file: None, line: None })
    }

    /// The tokens from `first` on, with one space wherever anything stood between two.
    fn written_since(&self, first: usize) -> String {
        let (mut text, mut end) = (String::new(), self.tokens[first].span.start);
        for token in &self.tokens[first..self.at] {
            text.extend((token.span.start > end).then_some(' '));
            text += &self.text[token.span.start..token.span.end];
            end = token.span.end;
        }
        text
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    pub(super) fn ahead(&self, offset: usize) -> Token<'a> {
        match self.at + offset {
            at if at < self.limit => self.tokens[at],
            _ => Token { kind: Kind::End, text: "", ..self.tokens[self.limit] },
        }
    }

    /// Takes the next token if it is one of these.
    pub(super) fn accept(&mut self, spellings: &[&str]) -> bool {
        let found = spellings.contains(&self.peek().text);
        self.at += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, text: &str, wanted: &'static str) -> Parsed<()> {
        if self.accept(&[text]) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    pub(super) fn expected(&self, wanted: &'static str) -> Fault {
        Fault { span: self.peek().span, cause: Cause::Expected(wanted) }
    }

    /// A fault at the next token.
    pub(super) fn fault(&self, cause: impl ToString) -> Fault {
        Fault::new(self.peek().span, cause)
    }

    /// A fault in all that was read from `start` on.
    pub(super) fn fault_since(&self, start: Span, cause: impl ToString) -> Fault {
        Fault::new(start.to(self.tokens[self.at - 1].span), cause)
    }

    /// Reads something one level of brackets down.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(self.fault(format!("a rule is nested past the limit of {MAX_NESTING} levels")));
        }
        self.depth += 1;
        let inner = read(self);
        self.depth -= 1;
        inner
    }

    pub(super) fn name(&mut self, wanted: &'static str) -> Parsed<String> {
        let Token { kind: Kind::Name, text, .. } = self.peek() else { return Err(self.expected(wanted)) };
        self.at += 1;
        Ok(text.to_owned())
    }

    /// Reads the next token, which is a number.
    pub(super) fn number(&mut self) -> Parsed<Rational> {
        let number = parse_rational(self.peek().text).map_err(|error| self.fault(error))?;
        if to_f64(&number).is_infinite() {
            return Err(self.fault("this number is too large"));
        }
        self.at += 1;
        Ok(number)
    }

    pub(super) fn is_at_atom(&self) -> bool {
        self.peek().kind == Kind::Name && self.ahead(1).text == "("
    }

    pub(super) fn is_at_comparison(&self) -> bool {
        matches!(self.peek().kind, Kind::Name | Kind::Constant) && !self.is_at_atom()
    }

    fn count_atom(&mut self) -> Parsed<()> {
        self.atoms += 1;
        if self.atoms > MAX_ATOMS {
            return Err(self.fault(format!("a rule has more than the limit of {MAX_ATOMS} atoms")));
        }
        Ok(())
    }

    pub(super) fn atom(&mut self) -> Parsed<Atom> {
        self.count_atom()?;
        let (predicate, mut arguments) = (self.name("a predicate")?, Vec::new());
        self.at += 1;
        loop {
            arguments.push(if self.accept(&["+"]) {
                Argument::Summed(self.name("a summation variable")?)
            } else {
                self.argument()?
            });
            if !self.accept(&[","]) {
                return self.expect(")", "`,` or `)`").map(|()| Atom { predicate, arguments });
            }
        }
    }

    fn argument(&mut self) -> Parsed<Argument> {
        let Token { kind: Kind::Constant, text, .. } = self.peek() else {
            return self.name("a variable, or a constant in quotes").map(Argument::Variable);
        };
        self.at += 1;
        Ok(Argument::Constant(unquote(text)))
    }

    pub(super) fn comparison(&mut self) -> Parsed<Comparison> {
        self.count_atom()?;
        let left = self.argument()?;
        let test = match self.peek().text {
            "==" => Test::Same,
            "!=" | "~=" | "-" => Test::Different,
            "%" | "^" => Test::Before,
            _ => return Err(self.expected("the `(` of an atom, or a comparison by `==`, `!=` or `%`")),
        };
        self.at += 1;
        Ok(Comparison { test, sides: [left, self.argument()?] })
    }
}
