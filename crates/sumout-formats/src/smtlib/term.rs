//! The terms of a script, evaluated as they are read.
//!
//! pySMT nests a `let` for every subexpression, so the reader keeps its own stack. As in density JSON, an
//! `and`, `or`, `+` or `*` directly inside another of its kind leaves its operands to the outer one.

use rustc_hash::FxHashMap;
use sumout_model::{Domain, Error, ExprId, Result, Sort, parse_rational};

use super::operators::{self, OPERATORS, Value};
use super::script::Script;
use super::tokens::{Kind, Token, Tokens};
use crate::names::unknown_name;
use crate::source::Span;
use crate::text::quoted;

type Locals<'a> = FxHashMap<&'a str, Value<'a>>;

/// What waits for the value of a term.
enum Frame<'a> {
    /// An operator or a function, and where its operands start on the stack.
    Apply { head: Token<'a>, first: usize },
    /// A binding of a `let`, and where that `let`'s bindings start on their stack.
    Binding { name: Token<'a>, first: usize },
    /// The body of a `let`.
    Body { first: usize },
    /// `(! term ...)`
    Annotation,
    /// The body of a function.
    Call(Box<Caller<'a>>),
}

/// What to go back to after the body of a function.
struct Caller<'a> {
    place: Tokens<'a>,
    locals: Locals<'a>,
    /// The function and its arguments.
    key: (&'a str, Vec<ExprId>),
}

#[derive(Default)]
struct Stacks<'a> {
    frames: Vec<Frame<'a>>,
    operands: Vec<Value<'a>>,
    locals: Locals<'a>,
    /// While a `let` is read, its values; in its body, the values that they hide.
    bindings: Vec<(&'a str, Option<Value<'a>>)>,
    /// Whether this is the body of a function being defined, where only names and sorts can be checked.
    is_trial: bool,
}

impl<'a> Script<'a, '_> {
    /// Reads a term of the given sort.
    pub(super) fn term(&mut self, sort: Sort) -> Result<ExprId> {
        self.evaluate(Stacks::default(), sort)
    }

    /// Reads the body of a function with stand-ins for its arguments, to find its faults even if it is
    /// never called.
    pub(super) fn check_body(&mut self, locals: Locals<'a>, sort: Sort) -> Result<()> {
        self.evaluate(Stacks { locals, is_trial: true, ..Stacks::default() }, sort).map(drop)
    }

    /// A value that every operator on its sort accepts.
    pub(super) fn stand_in(&mut self, sort: Sort) -> ExprId {
        match sort {
            Sort::Formula => self.model.expressions.truth(true),
            Sort::Term => self.model.expressions.number(1),
        }
    }

    fn evaluate(&mut self, mut stacks: Stacks<'a>, sort: Sort) -> Result<ExprId> {
        let first = self.tokens.peek()?.span;
        loop {
            let token = self.tokens.take()?;
            let value = match (token.kind, stacks.frames.last()) {
                (Kind::Open, _) => self.begin(&mut stacks)?,
                (Kind::Close, Some(&Frame::Apply { head, first })) => {
                    self.finish(&mut stacks, head, first)?
                }
                (Kind::Number | Kind::Symbol, _) => Some(self.leaf(&stacks.locals, token)?),
                (_, Some(Frame::Apply { .. })) => {
                    return Err(self.tokens.source().expected(token.span, "a term or `)`"));
                }
                _ => return Err(self.tokens.source().expected(token.span, "a term")),
            };
            if let Some(Value::Expression(id)) = value {
                let counted = self.expansion.operand(&self.model.expressions, id);
                counted.map_err(|cause| self.error(token.span, cause))?;
            }
            if let Some(value) = value
                && let Some(whole) = self.deliver(&mut stacks, value)?
            {
                return self.sorted(whole, sort).map_err(|cause| self.error(self.tokens.since(first), cause));
            }
        }
    }

    fn sorted(&self, value: Value, sort: Sort) -> Result<ExprId> {
        value.expression().and_then(|id| self.model.expressions.expect(id, sort).map(|()| id))
    }

    fn leaf(&mut self, locals: &Locals<'a>, token: Token<'a>) -> Result<Value<'a>> {
        let (name, source) = (token.name(), self.tokens.source());
        let (variables, store) = (&self.model.variables, &mut self.model.expressions);
        Ok(Value::Expression(if token.kind == Kind::Number {
            store.number(parse_rational(name).map_err(|cause| source.error(token.span, cause))?)
        } else if let Some(&value) = locals.get(name) {
            return Ok(value);
        } else if let Some(variable) = variables.find(name) {
            match variables.domain(variable) {
                Domain::Real(_) => store.real(variable),
                Domain::Bool => store.is(variable, 1),
                _ => return Ok(Value::Enum(variable)),
            }
        } else if let Some(&defined) = self.constants.get(name) {
            defined
        } else if let "true" | "false" = name {
            store.truth(name == "true")
        } else if self.states.contains(name) {
            return Ok(Value::State(name));
        } else if let Ok(number) = parse_rational(token.text) {
            // The standard makes `-1.5` a symbol, but tools write it for the number.
            store.number(number)
        } else if self.functions.contains_key(name) {
            return Err(source.error(token.span, format!("the function {} needs arguments", quoted(name))));
        } else {
            return Err(source.error(token.span, unknown_name(self.model, name)));
        }))
    }

    /// Reads on from a `(`. Gives a value if that was the whole term.
    fn begin(&mut self, stacks: &mut Stacks<'a>) -> Result<Option<Value<'a>>> {
        if self.tokens.accept(Kind::Open)? {
            return self.tester(stacks).map(|_| None);
        }
        let head = self.tokens.symbol("an operator")?;
        let frame = match head.text {
            "let" => {
                self.tokens.open()?;
                self.tokens.open()?;
                Frame::Binding { name: self.tokens.symbol("a name")?, first: stacks.bindings.len() }
            }
            "!" => Frame::Annotation,
            "as" => return self.qualified(&stacks.locals).map(Some),
            _ if self.functions.contains_key(head.name())
                || OPERATORS.iter().any(|known| known.0 == head.name()) =>
            {
                Frame::Apply { head, first: stacks.operands.len() }
            }
            _ => return Err(self.error(head.span, operators::unsupported(head.name()))),
        };
        stacks.frames.push(frame);
        Ok(None)
    }

    /// Reads the rest of `((_ is state)`, which is `(= state`.
    fn tester(&mut self, stacks: &mut Stacks<'a>) -> Result<()> {
        let (underscore, index) = (self.tokens.symbol("`_`")?, self.tokens.take()?);
        if underscore.text != "_" || index.text != "is" {
            let name = if underscore.text == "_" { index } else { underscore };
            return Err(self.error(name.span, operators::unsupported(name.text)));
        }
        let state = self.tokens.symbol("a constructor")?;
        stacks.frames.push(Frame::Apply { head: Token { text: "=", ..index }, first: stacks.operands.len() });
        stacks.operands.push(Value::State(state.name()));
        self.tokens.shut()
    }

    /// Reads the rest of `(as name sort)`.
    fn qualified(&mut self, locals: &Locals<'a>) -> Result<Value<'a>> {
        let name = self.tokens.symbol("a name")?;
        let value = match self.sorts.get(self.tokens.peek()?.name()) {
            Some(states) if states.state_named(name.name()).is_some() => {
                self.tokens.take().map(|_| Value::State(name.name()))?
            }
            Some(_) => self.tokens.take().and_then(|_| self.leaf(locals, name))?,
            None => {
                let (value, sort) = (self.leaf(locals, name)?, self.sort()?);
                Value::Expression(self.sorted(value, sort).map_err(|cause| self.error(name.span, cause))?)
            }
        };
        self.tokens.shut().map(|()| value)
    }

    /// Applies the innermost operator or function. Gives no value if that is still to come.
    fn finish(
        &mut self,
        stacks: &mut Stacks<'a>,
        head: Token<'a>,
        first: usize,
    ) -> Result<Option<Value<'a>>> {
        stacks.frames.pop();
        let (name, span, count) = (head.name(), self.tokens.since(head.span), stacks.operands.len() - first);
        let function = self.functions.get(name);
        let (least, most) = match (function, OPERATORS.iter().find(|known| known.0 == name)) {
            (Some(function), _) => (function.parameters.len(), function.parameters.len()),
            (None, known) => known.map_or((0, 0), |&(_, least, most)| (least, most)),
        };
        if !(least..=most).contains(&count) {
            let takes = format!(
                "{least} operand{}{}",
                if least == 1 { "" } else { "s" },
                if least < most { " or more" } else { "" }
            );
            return Err(self.error(span, format!("{} takes {takes}, but has {count}", quoted(name))));
        }
        if function.is_some() {
            return self.call(stacks, name, first, span);
        }
        if matches!(name, "and" | "or" | "+" | "*")
            && matches!(stacks.frames.last(), Some(Frame::Apply { head: outer, .. }) if outer.name() == name)
        {
            return Ok(None);
        }
        let comparisons = operators::comparisons(&self.model.variables, name, &stacks.operands[first..]);
        self.expansion.comparisons(comparisons).map_err(|cause| self.error(span, cause))?;
        if stacks.is_trial {
            for operand in &mut stacks.operands[first..] {
                if let Value::Expression(id) = operand {
                    *id = self.stand_in(self.model.expressions.sort(*id));
                }
            }
        }
        let value = operators::apply(self.model, name, &stacks.operands[first..]);
        stacks.operands.truncate(first);
        value
            .map(|id| Some(Value::Expression(id)))
            .map_err(|cause| self.error(span, format!("in `{name}`: {cause}")))
    }

    fn call(
        &mut self,
        stacks: &mut Stacks<'a>,
        name: &'a str,
        first: usize,
        span: Span,
    ) -> Result<Option<Value<'a>>> {
        let function = self.functions[name].clone();
        let arguments =
            stacks.operands.drain(first..).zip(&function.parameters).map(|(value, &(parameter, sort))| {
                let fault = |cause: Error| {
                    self.error(span, format!("for the argument {}: {cause}", quoted(parameter)))
                };
                self.sorted(value, sort).map_err(fault)
            });
        let key = (name, arguments.collect::<Result<Vec<_>>>()?);
        if stacks.is_trial {
            return Ok(Some(Value::Expression(self.stand_in(function.result))));
        }
        if let Some(&known) = self.calls.get(&key) {
            return Ok(Some(Value::Expression(known)));
        }
        self.expansion.text(function.length).map_err(|cause| self.error(span, cause))?;
        let locals =
            function.parameters.iter().zip(&key.1).map(|(&(name, _), &id)| (name, Value::Expression(id)));
        let outer = std::mem::replace(&mut stacks.locals, locals.collect());
        let place = std::mem::replace(&mut self.tokens, function.body);
        stacks.frames.push(Frame::Call(Box::new(Caller { place, locals: outer, key })));
        Ok(None)
    }

    /// Hands a value to what waits for it. Gives it back if that completes the whole term.
    fn deliver(&mut self, stacks: &mut Stacks<'a>, value: Value<'a>) -> Result<Option<Value<'a>>> {
        while let Some(frame) = stacks.frames.pop() {
            match frame {
                Frame::Apply { .. } => {
                    stacks.operands.push(value);
                    stacks.frames.push(frame);
                    return Ok(None);
                }
                Frame::Binding { name, first } => {
                    stacks.bindings.push((name.name(), Some(value)));
                    self.tokens.shut()?;
                    if self.tokens.accept(Kind::Open)? {
                        stacks.frames.push(Frame::Binding { name: self.tokens.symbol("a name")?, first });
                    } else {
                        self.tokens.shut()?;
                        self.check_distinct(
                            stacks.bindings[first..].iter().map(|binding| binding.0),
                            name.span,
                        )?;
                        stacks.exchange(first);
                        stacks.frames.push(Frame::Body { first });
                    }
                    return Ok(None);
                }
                Frame::Body { first } => {
                    self.tokens.shut()?;
                    stacks.exchange(first);
                    stacks.bindings.truncate(first);
                }
                Frame::Annotation => self.attributes(value, stacks.is_trial)?,
                Frame::Call(caller) => {
                    let Caller { place, locals, key } = *caller;
                    (self.tokens, stacks.locals) = (place, locals);
                    self.calls.insert(key, value.expression()?);
                }
            }
        }
        Ok(Some(value))
    }

    /// Reads the rest of `(! term :keyword value ...)`. Only `:named` has a meaning.
    fn attributes(&mut self, value: Value, in_function: bool) -> Result<()> {
        loop {
            let keyword = self.tokens.expect(Kind::Keyword, "an attribute, such as `:named`")?;
            match keyword.text {
                ":named" if in_function => {
                    return Err(
                        self.error(keyword.span, "`:named` is not supported in a function with arguments")
                    );
                }
                ":named" => {
                    let name = self.tokens.symbol("a name")?;
                    self.name(name, value.expression().map_err(|cause| self.error(name.span, cause))?)?;
                }
                _ => self.tokens.skip_value()?,
            }
            if self.tokens.accept(Kind::Close)? {
                return Ok(());
            }
        }
    }
}

impl Stacks<'_> {
    /// Swaps the bindings from `first` on with the locals of the same names: once to enter a body, and
    /// again to leave it.
    fn exchange(&mut self, first: usize) {
        for (name, value) in &mut self.bindings[first..] {
            *value = match *value {
                Some(value) => self.locals.insert(name, value),
                None => self.locals.remove(name),
            };
        }
    }
}
