//! The true values of atoms, and PSL's four ways to score predictions against them.

use std::str::FromStr;

use rustc_hash::FxHashMap;
use sumout_formats::reading::quoted;
use sumout_model::{Budget, Error, Result};

use crate::database::{Listed, Loader, Relation, written};
use crate::settings::class_name;
use crate::tuples::{Key, Symbol};
use crate::{Grounding, Partition, Project, Settings};

/// Predictions so close are tied. A solver's last digits then decide nothing.
const TIED: f64 = 1e-9;

/// A way to score predictions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evaluator {
    /// `mse`, `mae` and `rmse`.
    Continuous,
    /// `f1`, `accuracy`, and the precision and the recall of both classes.
    Discrete,
    /// `accuracy`: the share of true atoms that are at the top of their group.
    Categorical,
    /// `auroc`, and the area under the precision-recall curve of each class.
    Auc,
}

impl Evaluator {
    const ALL: [Self; 4] = [Self::Continuous, Self::Discrete, Self::Categorical, Self::Auc];

    /// The name of PSL's class.
    pub fn name(self) -> &'static str {
        match self {
            Self::Continuous => "ContinuousEvaluator",
            Self::Discrete => "DiscreteEvaluator",
            Self::Categorical => "CategoricalEvaluator",
            Self::Auc => "AUCEvaluator",
        }
    }
}

/// An evaluator with its own options.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// What is measured.
    pub evaluator: Evaluator,
    /// Options over those of the project, such as `discreteevaluator.threshold`.
    pub options: Settings,
}

impl FromStr for Evaluation {
    type Err = Error;

    /// The evaluator of PSL's class, with or without its package. `RankingEvaluator` is the older `AUCEvaluator`.
    fn from_str(class: &str) -> Result<Self> {
        let name =
            if class_name(class) == "RankingEvaluator" { Evaluator::Auc.name() } else { class_name(class) };
        let evaluator = Evaluator::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        evaluator.map(|evaluator| Self { evaluator, options: Settings::default() }).ok_or_else(|| {
            let (known, name) = (Evaluator::ALL.map(Evaluator::name).join(", "), quoted(name));
            Error::invalid(format!("sumout cannot run the Java class {name}; the evaluators are {known}"))
        })
    }
}

/// What one evaluator says of one predicate.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    /// The predicate, in upper case.
    pub predicate: String,
    /// The evaluator.
    pub evaluator: Evaluator,
    /// The number of atoms that were scored.
    pub atoms: usize,
    /// The name and the value of each figure, the main one first. One that is not defined, as the AUROC of a single
    /// class, is `None`.
    pub figures: Vec<(&'static str, Option<f64>)>,
}

/// The true values of the listed atoms of a [`Grounding`].
#[derive(Clone, Debug)]
pub struct Truth {
    /// For each variable of the model.
    pub targets: Vec<Option<f64>>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// For each row of each relation.
    listed: Vec<Vec<Option<f64>>>,
}

/// One atom to score.
#[derive(Clone, Copy)]
struct Case<'a> {
    arguments: &'a [Symbol],
    predicted: f64,
    truth: f64,
}

impl Project {
    /// Reads the truth data of the phase that was grounded.
    pub fn truth(&self, grounding: &Grounding, budget: &Budget) -> Result<Truth> {
        let mut truth = Truth { targets: Vec::new(), warnings: Vec::new(), listed: Vec::new() };
        for (predicate, relation) in self.predicates.values().zip(&grounding.database.relations) {
            let (mut values, mut rows) = (vec![None; relation.tuples.len()], 0);
            let mut loader = Loader { phase: grounding.phase, budget, warnings: &mut truth.warnings };
            let read = loader.read(predicate, &relation.types, Partition::Truth, &mut |arguments, value| {
                let mut key = Key::new();
                for (argument, kind) in arguments.iter().zip(&relation.types) {
                    key.push(
                        grounding.database.symbols.find(&kind.canonical(argument)?).unwrap_or(Symbol::MAX),
                    );
                }
                rows += 1;
                match relation.tuples.find(&key).and_then(|row| values[row as usize].replace(value)) {
                    Some(_) => Err(Error::invalid(format!(
                        "{} is listed twice",
                        written(&relation.name, arguments.iter().copied())
                    ))),
                    None => Ok(()),
                }
            });
            read.map_err(|error| self.locate(error))?;
            if rows > 0 && values.iter().all(Option::is_none) {
                truth
                    .warnings
                    .push(format!("no atom in the truth data of {} is observed or a target", relation.name));
            }
            truth.targets.extend_from_slice(&values[relation.observed.len()..]);
            truth.listed.push(values);
        }
        Ok(truth)
    }

    /// Whether any predicate has an evaluator.
    pub fn has_evaluations(&self) -> bool {
        self.predicates.values().any(|predicate| !predicate.evaluations.is_empty())
    }

    /// Runs the evaluators of every predicate on a value for each variable of the model.
    pub fn evaluate(&self, grounding: &Grounding, truth: &Truth, values: &[f64]) -> Result<Vec<Scores>> {
        let (mut all, common) = (Vec::new(), self.settings(grounding.phase));
        for ((predicate, relation), truth) in
            self.predicates.values().zip(&grounding.database.relations).zip(&truth.listed)
        {
            for Evaluation { evaluator, options } in &predicate.evaluations {
                let scores = score(*evaluator, &common.with(options), relation, truth, values);
                all.push(scores.map_err(|error| self.locate(error))?);
            }
        }
        Ok(all)
    }
}

fn score(
    evaluator: Evaluator,
    options: &Settings,
    relation: &Relation,
    truth: &[Option<f64>],
    values: &[f64],
) -> Result<Scores> {
    let has_observed = options.flag("eval.includeobs")?.unwrap_or(false);
    let unstated = options.flag("eval.closetruth")?.unwrap_or(false).then_some(0.0);
    let case = |(row, &truth): (u32, &Option<f64>)| {
        let (predicted, truth) = match relation.listed(row) {
            Listed::Observed(value) => (value, truth.filter(|_| has_observed)?),
            Listed::Target(real) => (values[real.index()], truth.or(unstated)?),
        };
        Some(Case { arguments: relation.tuples.get(row), predicted, truth })
    };
    let mut cases: Vec<_> = (0..).zip(truth).filter_map(case).collect();
    let figures = match evaluator {
        Evaluator::Continuous => continuous(&cases),
        Evaluator::Discrete => {
            discrete(&cases, options.number("discreteevaluator.threshold")?.unwrap_or(0.5))
        }
        Evaluator::Categorical => categorical(&cases, &category_columns(options, relation.types.len())?),
        Evaluator::Auc => areas(&mut cases, options.number("aucevaluator.threshold")?.unwrap_or(0.5)),
    };
    let defined =
        |(name, value): (_, f64)| (name, Some(value).filter(|value| value.is_finite() && !cases.is_empty()));
    Ok(Scores {
        predicate: relation.name.clone(),
        evaluator,
        atoms: cases.len(),
        figures: figures.into_iter().map(defined).collect(),
    })
}

/// NaN where a figure is not defined.
type Figures = Vec<(&'static str, f64)>;

fn continuous(cases: &[Case]) -> Figures {
    let errors = cases.iter().map(|case| (case.predicted - case.truth).abs());
    let [mae, mse] =
        [1, 2].map(|power| errors.clone().map(|error| error.powi(power)).sum::<f64>() / cases.len() as f64);
    vec![("mse", mse), ("mae", mae), ("rmse", mse.sqrt())]
}

fn discrete(cases: &[Case], threshold: f64) -> Figures {
    let mut counts = [[0.0; 2]; 2];
    for case in cases {
        counts[usize::from(case.truth >= threshold)][usize::from(case.predicted >= threshold - TIED)] += 1.0;
    }
    let [[rejected, false_alarms], [missed, found]] = counts;
    let share = |part: f64, rest: f64| if part == 0.0 { 0.0 } else { part / (part + rest) };
    vec![
        ("f1", share(2.0 * found, missed + false_alarms)),
        ("accuracy", share(found + rejected, missed + false_alarms)),
        ("positive_precision", share(found, false_alarms)),
        ("positive_recall", share(found, missed)),
        ("negative_precision", share(rejected, missed)),
        ("negative_recall", share(rejected, false_alarms)),
    ]
}

fn category_columns(options: &Settings, arity: usize) -> Result<Vec<usize>> {
    let column = |text: &str| {
        let index = text.trim().parse::<isize>().ok()?;
        (if index < 0 { arity } else { 0 }).checked_add_signed(index).filter(|&column| column < arity)
    };
    let wanted = format!("a list of arguments from 0 to {}, separated by colons", arity - 1);
    let columns = options.read("categoricalevaluator.categoryindexes", &wanted, |text| {
        text.split(':').map(column).collect()
    })?;
    Ok(columns.unwrap_or_else(|| vec![arity - 1]))
}

/// A tie counts for its chance of being drawn.
fn categorical(cases: &[Case], categories: &[usize]) -> Figures {
    let group = |case: &Case| -> Key {
        case.arguments
            .iter()
            .enumerate()
            .filter(|(column, _)| !categories.contains(column))
            .map(|cell| *cell.1)
            .collect()
    };
    let mut tops = FxHashMap::<Key, (f64, f64)>::default();
    for case in cases {
        let top = tops.entry(group(case)).or_insert((case.predicted, 0.0));
        top.0 = top.0.max(case.predicted);
    }
    for case in cases {
        tops.entry(group(case)).and_modify(|top| top.1 += f64::from(case.predicted >= top.0 - TIED));
    }
    let true_cases = cases.iter().filter(|case| case.truth == 1.0);
    let credit = |case: &Case| {
        let (top, ties) = tops[&group(case)];
        f64::from(case.predicted >= top - TIED) / ties
    };
    vec![("accuracy", true_cases.clone().map(credit).sum::<f64>() / true_cases.count() as f64)]
}

/// The areas are by the trapezoid rule, with a point for each distinct prediction. The negative class is ranked from
/// the lowest prediction up.
fn areas(cases: &mut [Case], threshold: f64) -> Figures {
    cases.sort_by(|one, other| other.predicted.total_cmp(&one.predicted));
    let count = |tied: &[Case]| {
        let positive = tied.iter().filter(|case| case.truth > threshold).count();
        (positive as f64, (tied.len() - positive) as f64)
    };
    let steps: Vec<_> =
        cases.chunk_by(|one, next| one.predicted - next.predicted <= TIED).map(count).collect();
    let (roc, positive) = curves(steps.iter().copied());
    let (_, negative) = curves(steps.iter().rev().map(|&(positive, negative)| (negative, positive)));
    vec![("auroc", roc), ("positive_auprc", positive), ("negative_auprc", negative)]
}

/// The areas under the ROC and the precision-recall curve, from the hits and the misses at each step of a ranking.
fn curves(steps: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let (mut hits, mut misses, mut precision, mut roc, mut recalled) = (0.0, 0.0, 1.0, 0.0, 0.0);
    for (new_hits, new_misses) in steps {
        roc += new_misses * (hits + new_hits / 2.0);
        (hits, misses) = (hits + new_hits, misses + new_misses);
        let before = std::mem::replace(&mut precision, hits / (hits + misses));
        recalled += new_hits * (before + precision) / 2.0;
    }
    (roc / (hits * misses), recalled / hits)
}
