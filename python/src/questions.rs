//! Puts a question to the library, with its evidence, conditions and options.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use sumout::{Ancestry, Answer, Evidence, ExprId, Inference, Options, Query, VarId};
use sumout_cli::{Finding, Target};

use crate::errors::{Outcome, invalid, warn};
use crate::model::Model;
use crate::report::Report;
use crate::rows::{Columns, Table};
use crate::settings::Settings;
use crate::values;
use crate::watch::Watch;

type Parser = fn(&mut sumout::Model, &str) -> sumout::Result<ExprId>;

/// What Python says of any question: its evidence, its conditions, and its keyword options.
pub type Context<'py> = (Bound<'py, PyAny>, Vec<Bound<'py, PyAny>>, Bound<'py, PyDict>);

/// All that work needs on another thread.
pub struct Setup {
    /// A copy of the user's, if text was parsed into it.
    pub model: Arc<sumout::Model>,
    pub evidence: Evidence,
    pub given: Vec<Query>,
    pub options: Options,
}

impl Setup {
    pub fn new(owner: &Bound<'_, Model>, (evidence, given, options): &Context<'_>) -> Outcome<(Self, Watch)> {
        let model = owner.borrow().shared();
        let (options, watch) = Settings::read(options)?.start(model.tables.encoding());
        let evidence = values::evidence(&model.variables, evidence)?;
        let mut setup = Self { model, evidence, given: Vec::new(), options };
        setup.given = setup.queries(owner, given, sumout::parse_formula)?;
        Ok((setup, watch))
    }

    /// Each is text, or the number of an expression with its label.
    fn queries(
        &mut self,
        owner: &Bound<'_, Model>,
        all: &[Bound<'_, PyAny>],
        parser: Parser,
    ) -> Outcome<Vec<Query>> {
        let query = |own: &Bound<'_, PyAny>| match own.cast::<PyString>() {
            Ok(text) => {
                let label = text.to_str()?.to_owned();
                Ok(Query { expression: parser(Arc::make_mut(&mut self.model), &label)?, label })
            }
            Err(_) => {
                let (number, label) = own.extract()?;
                Ok(Query { label, expression: owner.borrow_mut().expression(number)? })
            }
        };
        all.iter().map(query).collect()
    }

    /// Matches the cells of a table to their variables. The time that takes comes off the limit.
    pub fn table(&mut self, columns: Columns<'_>) -> Outcome<Table> {
        let budget = self.options.budget();
        budget.begin("reading", 0.0);
        let table = Table::read(&self.model.variables, columns, &budget)?;
        self.options.time_limit = budget.time_left();
        Ok(table)
    }

    pub fn inference(&self) -> Inference<'_> {
        Inference::new(&self.model, &self.evidence, &self.options).given(&self.given)
    }
}

#[derive(Clone)]
enum Question {
    Partition,
    Marginals(Vec<VarId>),
    MaxMarginals(Vec<VarId>),
    Joint(Vec<VarId>),
    /// Over these variables, or over all.
    Map(Option<Vec<VarId>>),
    Top(usize, Vec<VarId>),
    Prob(Vec<Query>),
    Expect(Vec<Query>),
    Explain,
}

impl Question {
    fn read(
        kind: &str,
        subject: &Bound<'_, PyAny>,
        owner: &Bound<'_, Model>,
        setup: &mut Setup,
    ) -> Outcome<Self> {
        let variables = &setup.model.variables;
        let some = |named: &Bound<'_, PyAny>| match values::targets(variables, named)? {
            targets if targets.is_empty() => Err(invalid("expected at least one variable")),
            targets => Ok(targets),
        };
        let targets = || {
            if subject.is_none() {
                Ok(variables.ids().collect())
            } else {
                values::targets(variables, subject)
            }
        };
        let over = |named: &Bound<'_, PyAny>| (!named.is_none()).then(|| some(named)).transpose();
        Ok(match kind {
            "marginals" => Self::Marginals(targets()?),
            "max_marginals" => Self::MaxMarginals(targets()?),
            "joint" => Self::Joint(some(subject)?),
            "partition" => Self::Partition,
            "map" => Self::Map(over(subject)?),
            "top" => {
                let (count, named): (i64, _) = subject.extract()?;
                Self::Top(count.max(0) as usize, over(&named)?.unwrap_or_default())
            }
            "prob" if subject.is_none() && setup.model.queries.is_empty() => {
                return Err(invalid(
                    "the model has no queries; give a formula, as in `model.prob(\"A == yes\")`",
                ));
            }
            "prob" if subject.is_none() => Self::Prob(setup.model.queries.clone()),
            "prob" => {
                Self::Prob(setup.queries(owner, &subject.extract::<Vec<_>>()?, sumout::parse_formula)?)
            }
            "expect" => {
                Self::Expect(setup.queries(owner, &subject.extract::<Vec<_>>()?, sumout::parse_term)?)
            }
            _ => Self::Explain,
        })
    }

    /// The model as a Bayesian network, if it is one and the question is a plain sum.
    fn ancestry(&self, owner: &Bound<'_, Model>, setup: &Setup) -> Option<Arc<Ancestry>> {
        let (Setup { model, given, options, .. }, owner) = (setup, owner.borrow());
        let is_plain = given.is_empty() && options.method.is_none() && !options.rational;
        let is_sum = matches!(self, Self::Partition | Self::Marginals(_));
        (is_plain && is_sum && std::ptr::eq(owner.get(), &**model)).then(|| owner.ancestry())?
    }

    fn targets(&self) -> &[VarId] {
        if let Self::Marginals(targets) = self { targets } else { &[] }
    }

    /// The answer, if it is a small one on a Bayesian network. Those take less time than waking a thread does.
    fn at_once(&self, owner: &Bound<'_, Model>, setup: &Setup) -> Option<Answer<Finding>> {
        let answer = self.ancestry(owner, setup)?.marginals(&setup.model, &setup.evidence, self.targets())?;
        Some(answer.map(|found| match self {
            Self::Partition => Finding::Mass(found.mass),
            _ => Finding::Marginals(found, Vec::new()),
        }))
    }

    /// On a network, the planner sees only the ancestors. The whole model has the names that an error needs.
    fn answer(self, setup: &Setup, ancestry: Option<&Ancestry>) -> sumout::Result<Answer<Finding>> {
        let Setup { model, evidence, options, .. } = setup;
        if let Some(part) = ancestry.and_then(|own| own.ancestors(model, evidence, self.targets())) {
            match self.clone().put(Inference::new(&part, evidence, options)) {
                Err(sumout::Error::NoAnswer(_)) => {}
                settled => return settled,
            }
        }
        self.put(setup.inference())
    }

    fn put(self, inference: Inference<'_>) -> sumout::Result<Answer<Finding>> {
        Ok(match self {
            Self::Partition => inference.partition()?.map(Finding::Mass),
            Self::Marginals(targets) => {
                inference.marginals(&targets)?.map(|found| Finding::Marginals(found, Vec::new()))
            }
            Self::MaxMarginals(targets) => inference.max_marginals(&targets)?.map(Finding::MaxMarginals),
            Self::Joint(targets) => inference.joint(&targets)?.map(|joint| Finding::Joint(targets, joint)),
            Self::Map(None) => inference.map()?.map(Finding::Assignment),
            Self::Map(Some(over)) => inference.map_over(&over)?.map(Finding::Assignment),
            Self::Top(count, over) => inference.top(count, &over)?.map(Finding::Ranking),
            Self::Prob(queries) => inference.prob(&queries)?.map(Finding::Probabilities),
            Self::Expect(queries) => inference.expect(&queries)?.map(Finding::Expectations),
            Self::Explain => inference.explain()?.map(Finding::Explanation),
        })
    }
}

/// Returns `present` of the answer's [`Report`].
#[pyfunction]
pub fn ask(
    model: &Bound<'_, Model>,
    kind: &str,
    subject: &Bound<'_, PyAny>,
    context: Context<'_>,
    present: &Bound<'_, PyAny>,
) -> Outcome<Py<PyAny>> {
    let (py, (mut setup, watch)) = (model.py(), Setup::new(model, &context)?);
    let question = Question::read(kind, subject, model, &mut setup)?;
    let (encoding, rational) = (setup.model.tables.encoding(), setup.options.rational);
    let present = |answer: Answer<Finding>| {
        let variables = model.borrow().variables();
        let report = sumout_cli::Report { variables, encoding, answer, read_seconds: 0.0 };
        Ok(present.call1((Report { report, rational },))?.unbind())
    };
    let answer = match question.at_once(model, &setup) {
        Some(answer) => answer,
        None => {
            let ancestry = question.ancestry(model, &setup);
            watch.run_anytime(py, move || question.answer(&setup, ancestry.as_deref()), present)?
        }
    };
    warn(py, &answer.warnings)?;
    present(answer)
}

/// The model as text. `lp` and `mps` give the integer program of its best assignment.
#[pyfunction]
pub fn to_text(model: &Bound<'_, Model>, format: &str, context: Context<'_>) -> Outcome<String> {
    let (setup, watch) = Setup::new(model, &context)?;
    text(model.py(), setup, &watch, format.trim_start_matches('.').parse()?)
}

fn text(py: Python<'_>, setup: Setup, watch: &Watch, target: Target) -> Outcome<String> {
    watch.run_unchecked(py, "writing", move || {
        target.text(Cow::Borrowed(&setup.model), &setup.evidence, &setup.given, &setup.options)
    })
}

/// Replaces a file with [`to_text`], in the format and with the compression that its extensions name.
#[pyfunction]
pub fn save(model: &Bound<'_, Model>, path: PathBuf, context: Context<'_>) -> Outcome<()> {
    let (setup, watch) = Setup::new(model, &context)?;
    let (target, budget) = (sumout::content_extension(&path).parse()?, setup.options.budget());
    let text = text(model.py(), setup, &watch, target)?;
    budget.begin("writing", 0.0);
    watch.run(model.py(), move || sumout_cli::write_text(&path, &text, || budget.check()))
}
