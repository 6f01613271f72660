//! From parsed operators to stored expressions: names are looked up, and sorts are checked, at their place.

use std::borrow::Cow;

use rustc_hash::FxHashSet;
use sumout_model::{
    Domain, Error, ExprId, Expressions, Model, Node, Observation, Result, Sort, VarId, parse_rational,
};

use super::grammar::Level;
use super::tokens::{Token, spell, unquote};
use crate::expansion::Expansion;
use crate::names::{atom_name, no_such_state, suggestion, truth_state, unknown_name};
use crate::observation::parse_observation;
use crate::source::{Source, Span};
use crate::terms;
use crate::text::quoted;

/// Each function, with what it takes.
const FUNCTIONS: &[(&str, &str)] = &[
    ("exp", "1 argument"),
    ("abs", "1 argument"),
    ("min", "2 arguments or more"),
    ("max", "2 arguments or more"),
    ("normal", "3 arguments: a value, a mean and a standard deviation"),
];

#[derive(Clone, Copy)]
pub(super) enum Value {
    /// A name that is not looked up yet, since beside `==` it may be a state.
    Name,
    Expression(ExprId),
    /// A discrete variable that is not a Boolean.
    Enum(VarId),
}

#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    value: Value,
    pub(super) span: Span,
    /// The infix operator after it.
    pub(super) then: &'a str,
}

impl Operand<'_> {
    pub(super) fn new(value: Value, span: Span) -> Self {
        Self { value, span, then: "" }
    }
}

pub(super) struct Meaning<'a, 'm> {
    pub(super) source: Source<'a>,
    pub(super) model: &'m mut Model,
    expansion: Expansion,
    /// The conditional terms that are fit to be a standard deviation.
    deviations: FxHashSet<ExprId>,
}

impl<'a, 'm> Meaning<'a, 'm> {
    pub(super) fn new(source: Source<'a>, model: &'m mut Model) -> Self {
        Self { source, model, expansion: Expansion::of(source.text), deviations: FxHashSet::default() }
    }

    pub(super) fn number(&mut self, token: Token) -> Result<Value> {
        let id = self.at(token.span, |store| Ok(store.number(parse_rational(token.text)?)))?;
        self.counted(id, token.span).map(Value::Expression)
    }

    /// Holds the use of an expression to the limit on expansion.
    fn counted(&mut self, id: ExprId, span: Span) -> Result<ExprId> {
        let counted = self.expansion.operand(&self.model.expressions, id);
        counted.map(|()| id).map_err(|cause| self.source.error(span, cause))
    }

    /// Stores something, and ties a failure to `span`.
    pub(super) fn at<T>(
        &mut self,
        span: Span,
        make: impl FnOnce(&mut Expressions) -> Result<T>,
    ) -> Result<T> {
        make(&mut self.model.expressions).map_err(|cause| self.source.error(span, cause))
    }

    /// Looks up a name.
    pub(super) fn resolve(&mut self, operand: Operand) -> Result<Value> {
        let Value::Name = operand.value else { return Ok(operand.value) };
        let written = self.source.slice(operand.span);
        let (name, store) = (unquote(written), &mut self.model.expressions);
        Ok(Value::Expression(if let "true" | "false" = written {
            store.truth(written == "true")
        } else if let Some(variable) = self.model.variables.find(&name) {
            match self.model.variables.domain(variable) {
                Domain::Real(_) => store.real(variable),
                Domain::Bool => store.is(variable, 1),
                _ => return Ok(Value::Enum(variable)),
            }
        } else if let Some(&defined) = self.model.definitions.get(&*name) {
            defined
        } else if let Some(index) = self.model.parameters.get_index_of(&*name) {
            store.add(Node::Parameter(index as u32))?
        } else {
            return Err(self.source.error(operand.span, unknown_name(self.model, &name)));
        }))
    }

    /// An operand as a formula or a term. A variable whose states are true and false is a formula.
    pub(super) fn either(&mut self, operand: Operand) -> Result<ExprId> {
        let variable = match self.resolve(operand)? {
            Value::Expression(id) => return self.counted(id, operand.span),
            Value::Enum(variable) => variable,
            Value::Name => unreachable!("a resolved operand is not a name"),
        };
        let (name, domain) = (self.model.variables.name(variable), self.model.variables.domain(variable));
        match (domain.states(), truth_state(domain, "true"), truth_state(domain, "false")) {
            (Some(2), Some(state), Some(_)) => Ok(self.model.expressions.is(variable, state)),
            _ => {
                let (states, example) = (domain.list_states(), spell(&domain.label(0)));
                let advice =
                    format!("compare it with one by `==` or `!=`, as in `{} == {example}`", spell(&name));
                Err(self.source.error(operand.span, format!("`{name}` has the states {states}; {advice}")))
            }
        }
    }

    pub(super) fn sorted(&mut self, operand: Operand, sort: Sort) -> Result<ExprId> {
        let id = self.either(operand)?;
        self.model.expressions.expect(id, sort).map(|()| id).map_err(|cause| {
            let advice = if sort == Sort::Term { "; `if F then 1 else 0` makes a number of one" } else { "" };
            self.source
                .error(operand.span, format!("{cause}: {}{advice}", quoted(self.source.slice(operand.span))))
        })
    }

    fn all_sorted(&mut self, operands: &[Operand], sort: Sort) -> Result<Vec<ExprId>> {
        operands.iter().map(|&operand| self.sorted(operand, sort)).collect()
    }

    /// Applies a prefix `operator`, an `if`, or a run of infix operators of one level.
    pub(super) fn apply(
        &mut self,
        level: Level,
        operator: &str,
        operands: &[Operand],
        span: Span,
    ) -> Result<ExprId> {
        let sort = match level {
            Level::Else => return self.conditional(operands, span),
            Level::Comparison => {
                let links = operands.windows(2).map(|pair| self.comparison(pair[0], pair[1]));
                let links = links.collect::<Result<Vec<_>>>()?;
                return self.at(span, |store| terms::all(store, &links));
            }
            Level::Iff | Level::Implies | Level::Or | Level::And | Level::Not => Sort::Formula,
            Level::Sum | Level::Product | Level::Sign | Level::Power => Sort::Term,
        };
        let mut ids = self.all_sorted(operands, sort)?;
        // From the right, which is how powers associate.
        for at in (1..ids.len()).rev() {
            let (right, place) = (ids[at], operands[at].span);
            match operands[at - 1].then {
                "-" => ids[at] = self.at(place, |store| terms::negative(store, right))?,
                "/" => ids[at] = self.at(place, |store| terms::power(store, right, -1))?,
                "^" => {
                    let exponent = self.at(place.to(span), |store| terms::exponent(store, right))?;
                    ids[at - 1] = self.at(span, |store| terms::power(store, ids[at - 1], exponent))?;
                }
                _ => {}
            }
        }
        self.at(span, |store| match level {
            Level::Iff => ids[1..].iter().try_fold(ids[0], |left, &right| store.add(Node::Iff(left, right))),
            Level::Implies => terms::implication(store, &ids),
            Level::Or => store.add(Node::Or(&ids)),
            Level::And => store.add(Node::And(&ids)),
            Level::Not => store.add(Node::Not(ids[0])),
            Level::Sum => terms::sum(store, &ids),
            Level::Product => terms::product(store, &ids),
            Level::Sign if operator == "-" => terms::negative(store, ids[0]),
            _ => Ok(ids[0]),
        })
    }

    fn conditional(&mut self, operands: &[Operand], span: Span) -> Result<ExprId> {
        let condition = self.sorted(operands[0], Sort::Formula)?;
        let (then, otherwise) = (self.either(operands[1])?, self.either(operands[2])?);
        let store = &self.model.expressions;
        store.expect(otherwise, store.sort(then)).map_err(|cause| {
            let advice = "`else` extends as far as it can, so the whole `if` may need brackets";
            self.source.error(operands[2].span, format!("the branches of `if` differ: {cause}; {advice}"))
        })?;
        self.at(span, |store| store.add(Node::Ite(condition, then, otherwise)))
    }

    /// The PSL atom, such as `FRIEND(a,b)`, that starts with a word before `(`. `None` if the word is no predicate.
    pub(super) fn atom(&mut self, word: Token) -> Result<Option<(ExprId, Span)>> {
        if FUNCTIONS.iter().any(|&(function, _)| function == word.text) {
            return Ok(None);
        }
        let Some(length) = self.source.text[word.span.start..].find(')') else { return Ok(None) };
        let span = Span { end: word.span.start + length + 1, ..word.span };
        let (name, variables) =
            (atom_name(self.source.slice(span)).unwrap_or_default(), &self.model.variables);
        if let Some(real) = variables.find(&name).filter(|&atom| variables.is_real(atom)) {
            return Ok(Some((self.model.expressions.real(real), span)));
        }
        let start = format!("{}(", word.text.to_ascii_uppercase());
        if variables.ids().any(|variable| variables.name(variable).starts_with(&start)) {
            return Err(self.source.error(span, unknown_name(self.model, &name)));
        }
        Ok(None)
    }

    /// Fails unless a word before `(` is a function.
    pub(super) fn check_function(&self, name: Token) -> Result<()> {
        let known = FUNCTIONS.iter().map(|&(known, _)| known);
        if known.clone().any(|known| known == name.text) {
            return Ok(());
        }
        let hint = suggestion(name.text, known.clone().map(Cow::Borrowed));
        let (found, listed) = (quoted(name.text), known.collect::<Vec<_>>().join(", "));
        Err(self
            .source
            .error(name.span, format!("there is no function {found}; the functions are {listed}{hint}")))
    }

    pub(super) fn call(&mut self, function: &str, arguments: &[Operand], span: Span) -> Result<ExprId> {
        let ids = self.all_sorted(arguments, Sort::Term)?;
        if let ("normal", &[_, _, deviation]) = (function, &ids[..])
            && terms::has_branch_at_most_zero(self.model, deviation, &mut self.deviations)
        {
            return Err(self.source.expected(arguments[2].span, "a positive standard deviation"));
        }
        self.at(span, |store| match (function, &ids[..]) {
            ("exp", &[term]) => store.add(Node::Exp(term)),
            ("abs", &[term]) => terms::abs(store, term),
            ("min" | "max", [_, _, ..]) => terms::extreme(store, &ids, function == "max"),
            ("normal", &[value, mean, deviation]) => terms::normal(store, [value, mean, deviation]),
            _ => {
                let takes =
                    FUNCTIONS.iter().find(|(known, _)| *known == function).map_or("", |entry| entry.1);
                Err(Error::invalid(format!("`{function}` takes {takes}, but has {}", ids.len())))
            }
        })
    }

    fn comparison(&mut self, left: Operand, right: Operand) -> Result<ExprId> {
        let span = left.span.to(right.span);
        match left.then {
            "==" => self.equality(left, right),
            "!=" => self
                .equality(left, right)
                .and_then(|equal| self.at(span, |store| store.add(Node::Not(equal)))),
            operator => {
                let (left, right) = (self.sorted(left, Sort::Term)?, self.sorted(right, Sort::Term)?);
                self.at(span, |store| terms::compare(store, operator, left, right))
            }
        }
    }

    fn equality(&mut self, left: Operand, right: Operand) -> Result<ExprId> {
        let span = left.span.to(right.span);
        let subject = self.discrete(left).map(|variable| (variable, right));
        if let Some((variable, other)) =
            subject.or_else(|| self.discrete(right).map(|variable| (variable, left)))
        {
            let is_boolean = *self.model.variables.domain(variable) == Domain::Bool;
            let state = self.state(variable, other).map_err(|cause| self.source.error(other.span, cause))?;
            match (state, self.discrete(other)) {
                (Some(state), _) => return Ok(self.model.expressions.is(variable, state)),
                (None, _) if is_boolean => {}
                (None, Some(twin)) => {
                    let states = self.model.variables.states(variable).unwrap_or(0);
                    return terms::same_state(self.model, variable, twin)
                        .and_then(|same| self.expansion.comparisons(states as usize).map(|()| same))
                        .map_err(|cause| self.source.error(span, cause));
                }
                (None, None) => {
                    let cause = no_such_state(&self.model.variables, variable, self.source.slice(other.span));
                    return Err(self.source.error(other.span, cause));
                }
            }
        }
        // In a question on a model whose variables are numbered, `0 == 1` is a slip rather than a way to say false.
        let written = self.source.slice(left.span);
        if !self.source.is_file
            && written.bytes().all(|byte| byte.is_ascii_digit())
            && self.model.has_name(written)
        {
            let cause = format!("`{written}` is a number here; write `\"{written}\"` for the variable");
            return Err(self.source.error(left.span, cause));
        }
        let left = self.either(left)?;
        let sort = self.model.expressions.sort(left);
        let right = self.sorted(right, sort)?;
        self.at(span, |store| match sort {
            Sort::Formula => store.add(Node::Iff(left, right)),
            Sort::Term => terms::compare(store, "==", left, right),
        })
    }

    /// The discrete variable that an operand is, if it is one.
    fn discrete(&self, operand: Operand) -> Option<VarId> {
        let variables = &self.model.variables;
        match (operand.value, self.source.slice(operand.span)) {
            (Value::Enum(variable), _) => Some(variable),
            (Value::Expression(_), _) | (_, "true" | "false") => None,
            (Value::Name, written) => variables.find(&unquote(written)).filter(|&id| !variables.is_real(id)),
        }
    }

    /// The state of `variable` that an operand names. `None` if it is something else that the model knows.
    fn state(&self, variable: VarId, operand: Operand) -> Result<Option<u32>> {
        let (variables, written) = (&self.model.variables, self.source.slice(operand.span));
        let label = match operand.value {
            Value::Name => {
                let (domain, name) = (variables.domain(variable), unquote(written));
                let state = domain.state_named(&name).or_else(|| truth_state(domain, written));
                if state.is_some() || self.model.has_name(&name) {
                    return Ok(state);
                }
                name
            }
            Value::Expression(id) => match self.model.expressions.as_number(id) {
                Some(_) if parse_rational(written).is_ok() => Cow::Borrowed(written),
                Some(number) => Cow::Owned(number.to_string()),
                None => return Ok(None),
            },
            Value::Enum(_) => return Ok(None),
        };
        match parse_observation(variables, variable, &label)? {
            Some(Observation::State(state)) => Ok(Some(state)),
            _ => Err(no_such_state(variables, variable, &label)),
        }
    }
}
