//! The commands of an SMT-LIB script.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use sumout_model::{Domain, Error, ExprId, Model, Node, Result, Sort};

use super::operators::Value;
use super::tokens::{Kind, Token, Tokens};
use crate::expansion::Expansion;
use crate::names::add_query;
use crate::source::Span;
use crate::text::quoted;

/// What a script's assertions are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// The support of a model that is all in this script.
    Whole,
    /// The support, the weight or a query, of a model that is spread over several scripts.
    Support,
    Weight,
    Query,
}

/// A function with arguments. A call reads its body again.
pub(super) struct Function<'a> {
    pub(super) parameters: Vec<(&'a str, Sort)>,
    pub(super) result: Sort,
    pub(super) body: Tokens<'a>,
    /// The bytes of the body.
    pub(super) length: usize,
}

pub(super) struct Script<'a, 'm> {
    pub(super) tokens: Tokens<'a>,
    pub(super) model: &'m mut Model,
    role: Role,
    pub(super) constants: FxHashMap<&'a str, ExprId>,
    pub(super) functions: FxHashMap<&'a str, Rc<Function<'a>>>,
    /// The value of each call so far.
    pub(super) calls: FxHashMap<(&'a str, Vec<ExprId>), ExprId>,
    /// The enumerated sorts, and all their constructors.
    pub(super) sorts: FxHashMap<&'a str, Domain>,
    pub(super) states: FxHashSet<&'a str>,
    pub(super) expansion: Expansion,
    assertions: usize,
}

impl<'a, 'm> Script<'a, 'm> {
    /// Reads a script into `model`.
    pub(super) fn read(text: &'a str, role: Role, model: &'m mut Model) -> Result<()> {
        let mut script = Self {
            tokens: Tokens::new(text),
            model,
            role,
            constants: FxHashMap::default(),
            functions: FxHashMap::default(),
            calls: FxHashMap::default(),
            sorts: FxHashMap::default(),
            states: FxHashSet::default(),
            expansion: Expansion::of(text),
            assertions: 0,
        };
        loop {
            script.tokens.expect(Kind::Open, "a command, such as `(assert ...)`")?;
            let command = script.tokens.symbol("the name of a command")?;
            script.command(command)?;
            script.tokens.expect(Kind::Close, &format!("the `)` that ends {}", quoted(command.text)))?;
            if command.text == "exit" || script.tokens.peek()?.kind == Kind::End {
                break;
            }
        }
        let end = script.tokens.expect(Kind::End, "nothing after `(exit)`")?;
        if role != Role::Whole && script.assertions == 0 {
            return Err(script.tokens.source().expected(end.span, "`(assert ...)`"));
        }
        Ok(())
    }

    pub(super) fn error(&self, span: Span, cause: impl std::fmt::Display) -> Error {
        self.tokens.source().error(span, cause)
    }

    fn command(&mut self, command: Token<'a>) -> Result<()> {
        match command.text {
            "declare-const" | "declare-fun" => self.declare(command.text == "declare-fun"),
            "define-const" | "define-fun" => self.define(command.text == "define-fun"),
            "declare-datatype" => {
                self.tokens.symbol("the name of a sort").and_then(|name| self.datatype(name))
            }
            "declare-datatypes" => self.datatypes(),
            "assert" => self.assert(command),
            "weight" => self.term(Sort::Term).and_then(|term| self.set_weight(term, command.span)),
            "query" => self.query(),
            "set-info" => match self.tokens.expect(Kind::Keyword, "a keyword")?.text {
                ":query" => self.query(),
                ":parameter" => self.parameter(),
                _ => self.tokens.skip_value(),
            },
            "set-option" => {
                self.tokens.expect(Kind::Keyword, "a keyword").and_then(|_| self.tokens.skip_value())
            }
            "set-logic" => self.tokens.symbol("the name of a logic").map(drop),
            // Requests to a solver, which say nothing about the model.
            "check-sat" | "get-model" | "exit" => Ok(()),
            "get-value" | "echo" => self.tokens.skip_value(),
            other => Err(self.error(command.span, format!("the command {} is not supported", quoted(other)))),
        }
    }

    fn assert(&mut self, command: Token) -> Result<()> {
        self.assertions += 1;
        match self.role {
            Role::Whole | Role::Support => {
                self.term(Sort::Formula).and_then(|formula| self.model.require(formula))
            }
            _ if self.assertions > 1 => {
                Err(self.error(command.span, "a weight or query file has only one `assert`"))
            }
            Role::Weight => self.term(Sort::Term).and_then(|term| self.set_weight(term, command.span)),
            Role::Query => self.query(),
        }
    }

    fn set_weight(&mut self, term: ExprId, span: Span) -> Result<()> {
        if !self.model.weights.is_empty() {
            return Err(self.error(span, "the weight is given twice"));
        }
        self.model.add_weight(term).map_err(|cause| self.error(span, format!("in the weight: {cause}")))
    }

    fn query(&mut self) -> Result<()> {
        let first = self.tokens.peek()?.span;
        let formula = self.term(Sort::Formula)?;
        add_query(self.model, self.tokens.source().slice(self.tokens.since(first)), formula);
        Ok(())
    }

    /// Makes a defined number learnable from here on.
    fn parameter(&mut self) -> Result<()> {
        let token = self.tokens.symbol("the name of a defined number")?;
        let Model { expressions, parameters, definitions, .. } = &mut *self.model;
        let Some(value) = self.constants.get(token.name()).and_then(|&id| expressions.as_number(id)) else {
            return Err(self.tokens.source().expected(token.span, "the name of a defined number"));
        };
        let index = parameters.insert_full(token.name().into(), value.clone()).0;
        definitions.swap_remove(token.name());
        self.constants.insert(token.name(), expressions.add(Node::Parameter(index as u32))?);
        Ok(())
    }

    /// Fails if a name is taken.
    fn check_new(&self, token: Token) -> Result<()> {
        let name = token.name();
        if self.model.has_name(name) || self.constants.contains_key(name) || self.functions.contains_key(name)
        {
            return Err(self.error(token.span, format!("{} is declared twice", quoted(name))));
        }
        if let "true" | "false" = name {
            return Err(self.error(token.span, format!("`{name}` is a truth value, and cannot be declared")));
        }
        Ok(())
    }

    fn declare(&mut self, has_arguments: bool) -> Result<()> {
        let name = self.tokens.symbol("a name")?;
        if has_arguments {
            self.tokens.open()?;
            self.tokens.expect(Kind::Close, "`)`, since uninterpreted functions are not supported")?;
        }
        let domain = match self.sorts.get(self.tokens.peek()?.name()).cloned() {
            Some(states) => self.tokens.take().map(|_| states)?,
            None if self.sort()? == Sort::Formula => Domain::Bool,
            None => Domain::real(None, None),
        };
        // Each script of a model declares the variables that it uses.
        if let Some(earlier) = self.model.variables.find(name.name()).filter(|_| self.role != Role::Whole) {
            return match (self.model.variables.domain(earlier), &domain) {
                (Domain::Real(_), Domain::Real(_)) => Ok(()),
                (earlier, _) if *earlier == domain => Ok(()),
                _ => {
                    Err(self
                        .error(name.span, format!("{} was declared with another sort", quoted(name.name()))))
                }
            };
        }
        self.check_new(name)?;
        self.model.variables.add(name.name(), domain).map(drop).map_err(|cause| self.error(name.span, cause))
    }

    pub(super) fn sort(&mut self) -> Result<Sort> {
        let first = self.tokens.peek()?;
        self.tokens.skip_value()?;
        let span = self.tokens.since(first.span);
        match first.name() {
            "Real" => Ok(Sort::Term),
            "Bool" => Ok(Sort::Formula),
            _ if span.end <= span.start => Err(self.tokens.source().expected(first.span, "a sort")),
            _ => {
                let found = quoted(self.tokens.source().slice(span));
                Err(self.error(
                    span,
                    format!("the sort {found} is not supported here; expected `Real` or `Bool`"),
                ))
            }
        }
    }

    fn define(&mut self, has_arguments: bool) -> Result<()> {
        let (name, mut parameters) = (self.tokens.symbol("a name")?, Vec::new());
        if has_arguments {
            self.tokens.open()?;
            while self.tokens.accept(Kind::Open)? {
                parameters.push((self.tokens.symbol("the name of an argument")?.name(), self.sort()?));
                self.tokens.shut()?;
            }
            self.tokens.shut()?;
        }
        let result = self.sort()?;
        if parameters.is_empty() {
            return self.term(result).and_then(|value| self.name(name, value));
        }
        if name.name() == "weight" {
            return Err(
                self.error(name.span, "the weight takes no arguments: use the declared variables in it")
            );
        }
        self.check_new(name)?;
        self.check_distinct(parameters.iter().map(|parameter| parameter.0), name.span)?;
        let (body, first) = (self.tokens, self.tokens.peek()?.span);
        let locals =
            parameters.iter().map(|&(name, sort)| (name, Value::Expression(self.stand_in(sort)))).collect();
        self.check_body(locals, result)?;
        let length = self.tokens.since(first).end - name.span.start;
        self.functions.insert(name.name(), Rc::new(Function { parameters, result, body, length }));
        Ok(())
    }

    /// Fails if one list of arguments or bindings has a name twice.
    pub(super) fn check_distinct(&self, mut names: impl Iterator<Item = &'a str>, span: Span) -> Result<()> {
        let mut seen = FxHashSet::default();
        match names.find(|&name| !seen.insert(name)) {
            Some(twice) => Err(self.error(span, format!("{} is bound twice here", quoted(twice)))),
            None => Ok(()),
        }
    }

    /// Gives a name to a term. The name `weight` makes it the weight.
    pub(super) fn name(&mut self, token: Token<'a>, value: ExprId) -> Result<()> {
        self.check_new(token)?;
        self.constants.insert(token.name(), value);
        if token.name() == "weight" {
            return self.set_weight(value, token.span);
        }
        if matches!(self.role, Role::Whole | Role::Support) {
            self.model.definitions.insert(token.name().into(), value);
        }
        Ok(())
    }

    /// Reads `((name 0) ...) (constructors ...)`.
    fn datatypes(&mut self) -> Result<()> {
        let mut names = Vec::new();
        self.tokens.open()?;
        while self.tokens.accept(Kind::Open)? {
            names.push(self.tokens.symbol("the name of a sort")?);
            let arity = self.tokens.take()?;
            if arity.text != "0" {
                return Err(self
                    .tokens
                    .source()
                    .expected(arity.span, "`0`, since sorts with parameters are not supported"));
            }
            self.tokens.shut()?;
        }
        self.tokens.shut()?;
        self.tokens.open()?;
        names.into_iter().try_for_each(|name| self.datatype(name))?;
        self.tokens.shut()
    }

    /// Reads `((state) ...)`: the only datatypes are enumerations.
    fn datatype(&mut self, name: Token<'a>) -> Result<()> {
        let mut states = Vec::new();
        self.tokens.open()?;
        while states.is_empty() || !self.tokens.accept(Kind::Close)? {
            self.tokens.expect(Kind::Open, "a constructor, such as `(red)`")?;
            states.push(self.tokens.symbol("the name of a constructor")?.name());
            self.tokens.expect(Kind::Close, "`)`, since constructors with fields are not supported")?;
        }
        self.states.extend(&states);
        let domain = Domain::labelled(states).map_err(|cause| self.error(name.span, cause))?;
        if matches!(name.name(), "Real" | "Bool") || self.sorts.insert(name.name(), domain).is_some() {
            return Err(self.error(name.span, format!("the sort {} is declared twice", quoted(name.name()))));
        }
        Ok(())
    }
}
