//! A model as a function of what is learned.
//!
//! The log of its weight is a fixed part, plus a sum of *coefficients* times *statistics*, plus the logs of any
//! *entangled* weights, in which parameters and variables do not separate. The data enters through the sums of the
//! statistics, and the model through their means. A table that is learned has a statistic for each entry.

mod derivative;
mod mixture;
mod separation;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use sumout_compile::{Evaluator, Lanes};
use sumout_formats::format_expression;
use sumout_model::{
    Budget, Encoding, Error, Evidence, ExprId, Model, Node, Query, Result, Tables, shortest_decimal, to_f64,
};

use self::derivative::{derivatives, log_derivatives, parameters_in};
use self::separation::{Coefficient, Contents, Separator};

/// A weight that does not separate.
pub(crate) struct Entangled {
    /// Its position among the weights.
    pub weight: usize,
    pub derivatives: Vec<(usize, ExprId)>,
}

/// A coefficient that is not just a parameter.
struct Curve {
    statistic: usize,
    term: ExprId,
    is_log: bool,
    derivatives: Vec<(usize, ExprId)>,
}

pub(crate) struct Family {
    /// The user's model, with more expressions.
    pub model: Model,
    /// Multiplicands that have no parameter.
    pub fixed: Vec<ExprId>,
    /// The addends of each statistic that is a term.
    pub summands: Vec<Vec<ExprId>>,
    pub entangled: Vec<Entangled>,
    /// A parameter with the derivative in it of an entangled weight's log, where that is a term that engines take.
    pub scores: Vec<(usize, ExprId)>,
    /// The parameters of the other entangled weights.
    pub differenced: BTreeSet<usize>,
    /// If the tables are learned, the statistic of each one's first entry.
    pub table_starts: Option<Vec<usize>>,
    pub statistics: usize,
    /// Pairs of a statistic and the parameter that is its coefficient.
    linear: Vec<(usize, usize)>,
    curves: Vec<Curve>,
    /// The shares of the parts of mixtures, which start positive and must stay so.
    shares: Vec<ExprId>,
}

/// The coefficients at one point.
pub(crate) struct Natural {
    /// Minus infinity for an entry of zero.
    pub values: Vec<f64>,
    /// A statistic, a parameter, and the derivative of the one's coefficient in the other.
    slopes: Vec<(usize, usize, f64)>,
}

impl Natural {
    /// Of tables with these weights, end to end, and no parameters.
    pub fn of_entries(entries: &[f64]) -> Self {
        Self { values: entries.iter().map(|entry| entry.ln()).collect(), slopes: Vec::new() }
    }

    /// The log of the weight that some statistics have.
    pub fn log(&self, statistics: &[f64]) -> f64 {
        statistics.iter().zip(&self.values).filter(|(own, _)| **own != 0.0).map(|(own, by)| own * by).sum()
    }

    /// Adds the gradient of [`Self::log`] in the parameters.
    pub fn add_gradient(&self, statistics: &[f64], gradient: &mut [f64]) {
        self.slopes.iter().for_each(|&(statistic, at, slope)| gradient[at] += slope * statistics[statistic]);
    }
}

impl Family {
    /// Learns the parameters if there are any, and otherwise the tables. Unless it `multiplies_out`, a weight
    /// with products of parameters in its exponent is left entangled.
    pub fn new(model: &Model, multiplies_out: bool, budget: &Budget) -> Result<Self> {
        let mut family = Self {
            model: model.clone(),
            fixed: Vec::new(),
            summands: Vec::new(),
            entangled: Vec::new(),
            scores: Vec::new(),
            differenced: BTreeSet::new(),
            table_starts: None,
            statistics: 0,
            linear: Vec::new(),
            curves: Vec::new(),
            shares: Vec::new(),
        };
        if !model.parameters.is_empty() {
            family.separate(multiplies_out, budget)?;
            return Ok(family);
        }
        if model.tables.is_empty() {
            return Err(Error::invalid(
                "the model has nothing to learn: declare a parameter, as in `param a = 0`, and use it in a weight",
            ));
        }
        if matches!(model.tables.encoding(), Encoding::Costs(_)) {
            return Err(Error::invalid(
                "the costs of a cost network are not learned; convert it to .LG first",
            ));
        }
        family.fixed.clone_from(&model.weights);
        let mut starts = Vec::new();
        for table in model.tables.iter() {
            starts.push(family.statistics);
            family.statistics += table.values.len();
        }
        family.table_starts = Some(starts);
        family.learn_entries(|_| true);
        Ok(family)
    }

    fn separate(&mut self, multiplies_out: bool, budget: &Budget) -> Result<()> {
        let contents = Contents::all(&self.model.expressions);
        refuse_moving_support(&self.model, &contents)?;
        let Model { expressions: store, weights, .. } = &mut self.model;
        let mut statistics = IndexMap::<Coefficient, Vec<ExprId>, FxBuildHasher>::default();
        for (position, &weight) in weights.iter().enumerate() {
            budget.check()?;
            let parts = Separator::weight(store, &contents, weight)?;
            let is_plain = |(coefficient, _): &(Coefficient, ExprId)| match coefficient {
                Coefficient::Product(terms) => terms.len() < 2,
                Coefficient::Log(_) => true,
            };
            let Some(parts) = parts.filter(|parts| multiplies_out || parts.summands.iter().all(is_plain))
            else {
                let derivatives = derivatives(store, weight)?;
                match log_derivatives(store, &contents, weight)? {
                    Some(scores) => self.scores.extend(scores),
                    None => self.differenced.extend(derivatives.iter().map(|own| own.0)),
                }
                self.shares.extend(mixture::shares(store, &contents, weight)?);
                self.entangled.push(Entangled { weight: position, derivatives });
                continue;
            };
            self.fixed.extend(parts.fixed);
            for (coefficient, summand) in parts.summands {
                match coefficient {
                    Coefficient::Product(none) if none.is_empty() => {
                        self.fixed.push(store.add(Node::Exp(summand))?)
                    }
                    _ => statistics.entry(coefficient).or_default().push(summand),
                }
            }
        }
        for (statistic, (coefficient, summands)) in statistics.into_iter().enumerate() {
            self.summands.push(summands);
            let (term, is_log) = match coefficient {
                Coefficient::Product(terms) if terms.len() == 1 => (terms[0], false),
                Coefficient::Product(terms) => (store.add(Node::Product(&terms))?, false),
                Coefficient::Log(term) => (term, true),
            };
            match store.node(term) {
                Node::Parameter(index) if !is_log => self.linear.push((statistic, index as usize)),
                _ => self.curves.push(Curve {
                    statistic,
                    term,
                    is_log,
                    derivatives: derivatives(store, term)?,
                }),
            }
        }
        self.statistics = self.summands.len();
        if !self.shares.is_empty() {
            let mut values = constants(&self.model, &self.shares, budget)?.into_iter();
            self.shares.retain(|_| values.next() > Some(0.0));
        }
        Ok(())
    }

    /// Makes parameters of the logs of those entries that `keep` accepts and that are not zero. The rest are zero.
    pub fn learn_entries(&mut self, keep: impl Fn(usize) -> bool) {
        let kept = self.entry_logs().enumerate().filter(|&(entry, log)| log.is_finite() && keep(entry));
        self.linear = kept.map(|(entry, _)| entry).zip(0..).collect();
    }

    fn entry_logs(&self) -> impl Iterator<Item = f64> {
        let tables = &self.model.tables;
        tables.iter().flat_map(|table| table.values).map(|&entry| tables.encoding().log(entry))
    }

    pub fn learns_tables(&self) -> bool {
        self.table_starts.is_some()
    }

    /// Whether the log of the weight is linear in the parameters.
    pub fn is_linear(&self) -> bool {
        self.curves.is_empty() && self.entangled.is_empty()
    }

    /// The values in the model.
    pub fn start(&self) -> Vec<f64> {
        if !self.learns_tables() {
            return self.model.parameters.values().map(to_f64).collect();
        }
        let logs: Vec<_> = self.entry_logs().collect();
        self.linear.iter().map(|&(entry, _)| logs[entry]).collect()
    }

    /// Pairs of a statistic and the parameter that is its coefficient.
    pub fn linear(&self) -> &[(usize, usize)] {
        &self.linear
    }

    /// The name of a parameter.
    pub fn name(&self, parameter: usize) -> String {
        let Some(starts) = &self.table_starts else {
            return self.model.parameters.keys()[parameter].to_string();
        };
        let entry = self.linear[parameter].0;
        let table = starts.partition_point(|&start| start <= entry) - 1;
        format!(
            "table {table} at {}",
            crate::entries::states(&self.model, table, entry - starts[table]).join(", ")
        )
    }

    /// Each statistic that is a term, and then each score, as a question.
    pub fn queries(&mut self) -> Result<Vec<Query>> {
        let mut queries = Vec::new();
        for summands in &self.summands {
            let expression = self.model.expressions.add(Node::Sum(summands))?;
            queries.push(Query { label: "a feature".to_owned(), expression });
        }
        queries.extend(
            self.scores.iter().map(|own| Query { label: "a derivative".to_owned(), expression: own.1 }),
        );
        Ok(queries)
    }

    /// A model at a point. Parameters become the shortest decimals that round to them.
    pub fn bind(&self, model: &Model, point: &[f64]) -> Result<Model> {
        let mut bound = model.clone();
        if !self.learns_tables() {
            for (own, &value) in bound.parameters.values_mut().zip(point) {
                *own = shortest_decimal(value)?;
            }
            return Ok(bound);
        }
        let mut entries = self.linear_part(point).values;
        if model.tables.encoding() == Encoding::Weights {
            entries.iter_mut().for_each(|entry| *entry = entry.exp());
        }
        bound.tables = with_entries(model, &entries)?;
        Ok(bound)
    }

    /// Fails with [`Error::NoAnswer`] where a weight is not positive.
    pub fn natural(&self, point: &[f64], budget: &Budget) -> Result<Natural> {
        let mut natural = self.linear_part(point);
        if self.curves.is_empty() && self.shares.is_empty() {
            return Ok(natural);
        }
        let terms = |curve: &Curve| {
            [curve.term].into_iter().chain(curve.derivatives.iter().map(|own| own.1)).collect::<Vec<_>>()
        };
        let terms: Vec<_> = self.curves.iter().flat_map(terms).chain(self.shares.iter().copied()).collect();
        let mut values = constants(&self.bind(&self.model, point)?, &terms, budget)?.into_iter();
        for curve in &self.curves {
            let value = values.next().unwrap_or(f64::NAN);
            let (coefficient, divisor) = if curve.is_log { (value.ln(), value) } else { (value, 1.0) };
            if !coefficient.is_finite() {
                let fault =
                    if curve.is_log && value.is_finite() { "is not positive" } else { "is undefined" };
                return Err(Error::NoAnswer(format!(
                    "`{}` {fault}",
                    format_expression(&self.model, curve.term)
                )));
            }
            natural.values[curve.statistic] = coefficient;
            let slopes = curve.derivatives.iter().zip(&mut values);
            natural.slopes.extend(slopes.map(|(&(at, _), slope)| (curve.statistic, at, slope / divisor)));
        }
        match values.all(|share| share > 0.0) {
            true => Ok(natural),
            false => Err(Error::NoAnswer("a part of a mixture has no positive weight".to_owned())),
        }
    }

    fn linear_part(&self, point: &[f64]) -> Natural {
        let mut values = vec![f64::NEG_INFINITY; self.statistics];
        self.linear.iter().for_each(|&(statistic, at)| values[statistic] = point[at]);
        Natural { values, slopes: self.linear.iter().map(|&(statistic, at)| (statistic, at, 1.0)).collect() }
    }
}

/// The values of some terms that have no variables.
fn constants(model: &Model, terms: &[ExprId], budget: &Budget) -> Result<Vec<f64>> {
    let evaluator = Evaluator::new(model, &Evidence::default(), terms, budget)?;
    Ok(evaluator.evaluate(&mut Lanes::<1>(&[]), &mut Vec::new()).map(|own| own[0]).collect())
}

/// The tables of a model, with other entries end to end.
pub(crate) fn with_entries(model: &Model, mut entries: &[f64]) -> Result<Tables> {
    let mut tables = Tables::with_encoding(model.tables.encoding());
    for table in model.tables.iter() {
        let own = entries.split_off(..table.values.len()).unwrap_or_default();
        let too_large = |_| Error::NoAnswer("an entry of a table is too large for a double".to_owned());
        tables.push(&model.variables, table.scope, own).map_err(too_large)?;
    }
    Ok(tables)
}

/// The gradient knows nothing of a boundary that moves with a parameter.
fn refuse_moving_support(model: &Model, contents: &[Contents]) -> Result<()> {
    let store = &model.expressions;
    let mut is_used = vec![false; store.len()];
    model.weights.iter().for_each(|weight| is_used[weight.index()] = true);
    let mut moving = model.constraints.iter().copied().find(|id| contents[id.index()].parameters);
    for id in store.ids().rev() {
        if is_used[id.index()] {
            store.operands(id).iter().for_each(|operand| is_used[operand.index()] = true);
            let own = contents[id.index()];
            let is_formula = store.sort(id) == sumout_model::Sort::Formula;
            moving = if is_formula && own.parameters && own.variables { Some(id) } else { moving };
        }
    }
    let Some(formula) = moving else { return Ok(()) };
    let name = &model.parameters.keys()[parameters_in(store, formula)[0] as usize];
    Err(Error::Unsupported(format!(
        "the parameter `{name}` cannot be learned, since the likelihood has no gradient in a boundary such as `{}`; \
         hold it fixed with `let {name} = ...`",
        format_expression(model, formula)
    )))
}
