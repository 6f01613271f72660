//! A model as text in the model language, much as a person would write it.

use rustc_hash::FxHashSet;
use sumout_model::{Domain, ExprId, Expressions, Model, Node, Rational, Relation, Result, VarId};

use super::grammar::Level;
use super::tokens::spell;
use crate::file::MAX_FILE_BYTES;
use crate::terms::{as_call, as_negative};
use crate::writing::printer::{ATOM, Layout, Naming, Notation, print};
use crate::writing::{check_name, lowering, numbers};

/// The most variables in one declaration.
const NAMES_IN_A_LINE: usize = 10;

pub(crate) fn write(model: &Model) -> Result<String> {
    let model = &*lowering::lower(model, |_| false)?;
    let store = &model.expressions;
    let writer = Writer { model, store, named: model.definitions.values().copied().collect() };
    let mut body = Layout::new(0);
    for constraint in &model.constraints {
        let conjuncts = match writer.unnamed(*constraint) {
            Some(Node::And(conjuncts @ [_, _, ..])) if writer.chain(conjuncts).is_none() => conjuncts,
            _ => std::slice::from_ref(constraint),
        };
        body = conjuncts.iter().fold(body, |body, &id| body.text("require ").operand(id, 0).text("\n"));
    }
    for weight in &model.weights {
        let factors = match writer.unnamed(*weight) {
            Some(Node::Product(factors)) if factors.iter().any(|&id| writer.guarded(id).is_some()) => factors,
            _ => std::slice::from_ref(weight),
        };
        for &factor in factors {
            body = match writer.guarded(factor) {
                Some((term, condition)) => {
                    body.text("weight ").operand(term, 0).text(" when ").operand(condition, 0)
                }
                None => body.text("weight ").operand(factor, 0),
            }
            .text("\n");
        }
    }
    body = model
        .queries
        .iter()
        .fold(body, |body, query| body.text("query ").operand(query.expression, 0).text("\n"));
    let text = print(model, &writer, writer.declarations()?, &body)?;
    // An empty file is refused as a failed export.
    Ok(if text.is_empty() { "require true\n".to_owned() } else { text })
}

/// A formula or a term of a model, for a message. A long one is cut short.
pub fn format_expression(model: &Model, expression: ExprId) -> String {
    const LONGEST: usize = 200;
    let writer = Excerpt(Writer { model, store: &model.expressions, named: FxHashSet::default() });
    match print(model, &writer, String::new(), &Layout::new(0).operand(expression, 0)) {
        Ok(text) if text.chars().count() <= LONGEST => text,
        long => long.unwrap_or_default().chars().take(LONGEST).chain("...".chars()).collect(),
    }
}

/// The same notation, with nothing named.
struct Excerpt<'a>(Writer<'a>);

impl Notation for Excerpt<'_> {
    const NAMING: Option<Naming> = None;
    const LIMIT: u64 = 1 << 24;

    fn layout(&self, id: ExprId) -> Result<Layout> {
        self.0.layout(id)
    }
}

fn name(name: &str) -> Result<String> {
    check_name(name, "the model language", |_| false).map(|()| spell(name))
}

fn state(domain: &Domain, state: u32) -> Result<String> {
    let label = domain.label(state);
    if label.parse::<u32>().is_ok_and(|number| number.to_string() == label) {
        Ok(label.into())
    } else {
        name(&label)
    }
}

/// `left operator right ...`, where each operand binds at least as tightly as `operands`.
fn infix(level: Level, operator: &'static str, ids: &[ExprId], operands: Level) -> Layout {
    Layout::new(level as u8).joined(ids, operator, operands as u8)
}

fn number(value: &Rational) -> Result<Layout> {
    let text = numbers::exact(value, true)?;
    let level = match (text.contains('/'), text.starts_with('-')) {
        (true, _) => Level::Product as u8,
        (_, true) => Level::Sign as u8,
        _ => ATOM,
    };
    Ok(Layout::new(level).text(text))
}

struct Writer<'a> {
    model: &'a Model,
    store: &'a Expressions,
    /// The expressions that the user named.
    named: FxHashSet<ExprId>,
}

impl Notation for Writer<'_> {
    const NAMING: Option<Naming> =
        Some(Naming { spell: name, frame: |name, _| (format!("let {name} = "), "\n") });
    const LIMIT: u64 = MAX_FILE_BYTES;

    fn layout(&self, id: ExprId) -> Result<Layout> {
        if let Some((function, arguments)) = as_call(self.store, id) {
            return Ok(Layout::atom(function).text("(").joined(&arguments, ", ", 0).text(")"));
        }
        if let Some(negated) = as_negative(self.store, id) {
            return Ok(Layout::new(Level::Sign as u8).text("-").operand(negated, Level::Sign as u8));
        }
        Ok(match self.store.node(id) {
            Node::Truth(true) | Node::And([]) => Layout::atom("true"),
            Node::Truth(false) | Node::Or([]) => Layout::atom("false"),
            Node::Sum([]) => Layout::atom("0"),
            Node::Product([]) => Layout::atom("1"),
            Node::Number(value) => number(value)?,
            Node::Real(real) => Layout::atom(name(&self.model.variables.name(real))?),
            Node::Parameter(index) => Layout::atom(name(&self.model.parameters.keys()[index as usize])?),
            Node::Is(variable, state) => self.is(variable, state, true)?,
            Node::Not(formula) => match self.unnamed(formula) {
                Some(Node::Is(variable, state)) => self.is(variable, state, false)?,
                Some(Node::Compare(Relation::Equal, left, right)) => {
                    infix(Level::Comparison, " != ", &[left, right], Level::Sum)
                }
                _ => Layout::new(Level::Not as u8).text("not ").operand(formula, Level::Not as u8),
            },
            Node::And(formulas) => {
                self.chain(formulas).unwrap_or_else(|| infix(Level::And, " and ", formulas, Level::And))
            }
            Node::Or(formulas) => match (self.unnamed(formulas[0]), formulas) {
                (Some(Node::Not(premise)), &[_, conclusion]) => {
                    infix(Level::Implies, "", &[premise], Level::Or)
                        .text(" -> ")
                        .operand(conclusion, Level::Implies as u8)
                }
                _ => infix(Level::Or, " or ", formulas, Level::Or),
            },
            Node::Iff(left, right) => infix(Level::Iff, " <-> ", &[left, right], Level::Iff),
            Node::Compare(Relation::Equal, left, right) => {
                infix(Level::Comparison, " == ", &[left, right], Level::Sum)
            }
            Node::Compare(relation, low, high) if self.store.as_number(low).is_some() => {
                let operator = if relation == Relation::Less { " > " } else { " >= " };
                infix(Level::Comparison, operator, &[high, low], Level::Sum)
            }
            Node::Compare(relation, low, high) => {
                infix(Level::Comparison, ascending(relation), &[low, high], Level::Sum)
            }
            Node::Sum(terms) => self.sum(terms)?,
            Node::Product(factors) => self.product(factors),
            Node::Power(base, exponent) => {
                Layout::new(Level::Power as u8).operand(base, ATOM).text(format!("^{exponent}"))
            }
            Node::Exp(term) => Layout::atom("exp(").operand(term, 0).text(")"),
            Node::Ite(condition, then, otherwise) => {
                let layout = Layout::new(Level::Else as u8).text("if ");
                layout
                    .joined(&[condition, then], " then ", Level::Iff as u8)
                    .text(" else ")
                    .operand(otherwise, 0)
            }
        })
    }
}

fn ascending(relation: Relation) -> &'static str {
    if relation == Relation::Less { " < " } else { " <= " }
}

impl<'a> Writer<'a> {
    /// The node of an expression that may be merged into the text of its user.
    fn unnamed(&self, id: ExprId) -> Option<Node<'a>> {
        (self.store.operands(id).is_empty() || !self.named.contains(&id)).then(|| self.store.node(id))
    }

    /// The term and the condition of a weight that is 1 elsewhere.
    fn guarded(&self, weight: ExprId) -> Option<(ExprId, ExprId)> {
        let Node::Ite(condition, term, otherwise) = self.unnamed(weight)? else { return None };
        (self.store.as_number(otherwise)?.is_one() && as_call(self.store, weight).is_none())
            .then_some((term, condition))
    }

    /// `a <= b <= c`, if that is what a conjunction says.
    fn chain(&self, formulas: &[ExprId]) -> Option<Layout> {
        let &[first, second] = formulas else { return None };
        match (self.unnamed(first)?, self.unnamed(second)?) {
            (Node::Compare(lower, low, middle), Node::Compare(upper, again, high))
                if middle == again && lower != Relation::Equal && upper != Relation::Equal =>
            {
                let start = infix(Level::Comparison, ascending(lower), &[low, middle], Level::Sum);
                Some(start.text(ascending(upper)).operand(high, Level::Sum as u8))
            }
            _ => None,
        }
    }

    fn is(&self, variable: VarId, index: u32, holds: bool) -> Result<Layout> {
        let (name, domain) =
            (name(&self.model.variables.name(variable))?, self.model.variables.domain(variable));
        Ok(match domain {
            Domain::Bool if holds == (index == 1) => Layout::atom(name),
            Domain::Bool => Layout::new(Level::Not as u8).text("not ").text(name),
            _ => {
                let operator = if holds { " == " } else { " != " };
                Layout::new(Level::Comparison as u8).text(name).text(operator).text(state(domain, index)?)
            }
        })
    }

    fn sum(&self, terms: &[ExprId]) -> Result<Layout> {
        terms[1..].iter().try_fold(infix(Level::Sum, "", &terms[..1], Level::Sum), |layout, &term| {
            Ok(match (self.unnamed(term), as_negative(self.store, term)) {
                (Some(_), Some(negated)) => layout.text(" - ").operand(negated, Level::Product as u8),
                (Some(Node::Number(value)), _) if *value < Rational::ZERO => {
                    layout.text(" - ").text(numbers::exact(&-value, true)?)
                }
                _ => layout.text(" + ").operand(term, Level::Sum as u8),
            })
        })
    }

    fn product(&self, factors: &[ExprId]) -> Layout {
        let first = infix(Level::Product, "", &factors[..1], Level::Product);
        factors[1..].iter().fold(first, |layout, &factor| match self.unnamed(factor) {
            Some(Node::Power(divisor, -1)) => layout.text(" / ").operand(divisor, Level::Sign as u8),
            Some(Node::Number(value))
                if value.numerator().is_one()
                    && u16::try_from(value.denominator()).is_ok_and(|divisor| divisor > 1) =>
            {
                layout.text(format!(" / {}", value.denominator()))
            }
            _ => layout.text(" * ").operand(factor, Level::Product as u8),
        })
    }

    fn declarations(&self) -> Result<String> {
        let (variables, mut text) = (&self.model.variables, String::new());
        let ids: Vec<_> = variables.ids().collect();
        let runs = ids.chunk_by(|&first, &second| variables.domain(first) == variables.domain(second));
        for line in runs.flat_map(|run| run.chunks(NAMES_IN_A_LINE)) {
            let names =
                line.iter().map(|&id| name(&variables.name(id))).collect::<Result<Vec<_>>>()?.join(", ");
            let bound = |end: &Option<Rational>, missing: &str| {
                end.as_ref().map_or(Ok(missing.to_owned()), |end| numbers::exact(end, true))
            };
            text += &match variables.domain(line[0]) {
                Domain::Bool => format!("bool {names}\n"),
                Domain::Real(range) if range.lower.is_none() && range.upper.is_none() => {
                    format!("real {names}\n")
                }
                Domain::Real(range) => {
                    format!(
                        "real {names} in [{}, {}]\n",
                        bound(&range.lower, "-inf")?,
                        bound(&range.upper, "inf")?
                    )
                }
                domain => {
                    let states = (0..domain.states().unwrap_or(0)).map(|index| state(domain, index));
                    format!("enum {names} in {{{}}}\n", states.collect::<Result<Vec<_>>>()?.join(", "))
                }
            };
        }
        for (parameter, value) in &self.model.parameters {
            text += &format!("param {} = {}\n", name(parameter)?, numbers::exact(value, true)?);
        }
        Ok(text)
    }
}
