//! Grounding: each rule is joined with the listed atoms, and becomes a [`Rule`] of an ordinary model.
//!
//! The outermost loop of a join is shared out among threads, and the shares are put end to end, so the model does not
//! depend on their number.

mod instance;
mod join;
mod order;
mod plan;
mod slots;
mod sum;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use sumout_model::{Budget, Error, Model, Result, Rule, RuleKind, VarId, to_f64};

use self::instance::{Builder, Context, Instances, ROUNDED_DATA};
use self::join::Join;
use self::plan::{Indexes, Plan, Role, Table};
use self::slots::{Pattern, Shape, Slotted};
use self::sum::Sum;
use crate::database::{Database, Loader, Relation};
use crate::{Phase, Project, syntax};

/// A join that is expected to visit fewer rows is not shared out.
const SMALL_JOIN: f64 = 5_000.0;

/// The shares of a larger one, for each thread.
const SHARES_PER_THREAD: usize = 8;

/// Lists that grow, and shares that are put together, take up to so many times the memory of their forms.
const HEADROOM: f64 = 3.0;

/// A share reports its memory after so many bytes.
const BYTES_PER_REPORT: u64 = 1 << 16;

/// One phase of a project, as a model.
#[derive(Clone, Debug)]
pub struct Grounding {
    /// A real in [0, 1] for each target, named like `FRIEND(a,b)`; a rule for each of the project's; and a parameter
    /// for each weight, named `w1`, `w2` and so on by the position of its rule in the project.
    pub model: Model,
    /// What each rule of the model came to.
    pub rules: Vec<GroundedRule>,
    /// What the user should know.
    pub warnings: Vec<String>,
    pub(crate) phase: Phase,
    pub(crate) database: Database,
}

/// One rule of a [`Grounding`].
#[derive(Clone, Debug, PartialEq)]
pub struct GroundedRule {
    /// Its position among all rules of the project, from 0.
    pub position: usize,
    /// Its text, without the weight.
    pub text: String,
    /// Its weight; `None` if it is hard.
    pub weight: Option<f64>,
    /// PSL's count of its ground rules, which includes those that nothing can violate.
    pub ground_rules: u64,
}

/// The targets of one predicate.
#[derive(Clone, Copy)]
pub struct Targets<'a> {
    pub(crate) database: &'a Database,
    pub(crate) relation: &'a Relation,
}

impl<'a> Targets<'a> {
    /// The predicate, in upper case.
    pub fn predicate(self) -> &'a str {
        &self.relation.name
    }

    /// The types of its arguments.
    pub fn types(self) -> &'a [crate::ArgumentType] {
        &self.relation.types
    }

    /// The variable and the arguments of each target, in the order of the data.
    pub fn atoms(
        self,
    ) -> impl ExactSizeIterator<Item = (VarId, impl ExactSizeIterator<Item = &'a str> + Clone)> {
        let Self { database, relation } = self;
        let atom =
            move |(at, row)| (VarId(relation.first + at as u32), database.texts(relation.tuples.get(row)));
        relation.target_rows().enumerate().map(atom)
    }
}

impl Grounding {
    /// Each predicate that has targets.
    pub fn targets(&self) -> impl Iterator<Item = Targets<'_>> + Clone {
        let open = self.database.relations.iter().filter(|relation| !relation.target_rows().is_empty());
        open.map(|relation| Targets { database: &self.database, relation })
    }

    /// PSL's count of all ground rules.
    pub fn ground_rules(&self) -> u64 {
        self.rules.iter().map(|rule| rule.ground_rules).sum()
    }
}

impl Project {
    /// Reads the data of a phase, and grounds its rules on the current pool of threads.
    pub fn ground(&self, phase: Phase, budget: &Budget) -> Result<Grounding> {
        self.ground_unlocated(phase, budget).map_err(|error| self.locate(error))
    }

    fn ground_unlocated(&self, phase: Phase, budget: &Budget) -> Result<Grounding> {
        let rules: Vec<_> = self
            .rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| phase.sees(rule.0))
            .map(|(at, rule)| (at, &rule.1))
            .collect();
        if rules.is_empty() {
            return Err(Error::invalid("the project has no rules"));
        }
        budget.begin("grounding", rules.len() as f64);
        let mut warnings = Vec::new();
        let mut database = Loader { phase, budget, warnings: &mut warnings }.database(self)?;
        let slot = |(_, rule): &(_, &syntax::Rule)| {
            Slotted::new(&rule.body, self, &mut database).map_err(|error| rule.blame(error))
        };
        let slotted = rules.iter().map(slot).collect::<Result<Vec<_>>>()?;
        let mut model = Model::new(database.variables()?);
        if model.variables.is_empty() {
            let split = if phase == Phase::Learn { "to learn from" } else { "to infer" };
            return Err(Error::invalid(format!("no predicate has targets {split}")));
        }
        let is_strict = self.settings(phase).flag("pam.throw")?.unwrap_or(true);
        let mut grounder = Grounder {
            database: &database,
            indexes: Indexes::default(),
            bytes: AtomicU64::new(0),
            is_strict,
            budget,
        };
        let mut grounded = Vec::new();
        for ((position, rule), slotted) in rules.into_iter().zip(&slotted) {
            let kind = match (&rule.weight, &slotted.shape) {
                (Some(weight), _) => {
                    let parameter =
                        model.parameters.insert_full(format!("w{}", position + 1).into(), weight.clone()).0;
                    RuleKind::Soft { parameter: parameter as u32, squared: rule.squared }
                }
                (None, Shape::Arithmetic { is_equality: true, .. }) => RuleKind::Equal,
                (None, _) => RuleKind::AtMost,
            };
            let instances = grounder.instances(rule, slotted, kind).map_err(|error| rule.blame(error))?;
            warnings.extend(remarks(rule, slotted, &instances, &database));
            let weight = rule.weight.as_ref().map(to_f64);
            grounded.push(GroundedRule {
                position,
                text: rule.text.clone(),
                weight,
                ground_rules: instances.count,
            });
            model.rules.push(Rule { label: rule.text.clone(), kind, forms: instances.forms });
            budget.advance(1.0)?;
        }
        warnings.extend(free_targets(&model));
        Ok(Grounding { model, rules: grounded, warnings, phase, database })
    }
}

struct Grounder<'a> {
    database: &'a Database,
    indexes: Indexes,
    /// The memory of the forms so far.
    bytes: AtomicU64,
    is_strict: bool,
    budget: &'a Budget,
}

impl Grounder<'_> {
    fn instances(&mut self, written: &syntax::Rule, rule: &Slotted, kind: RuleKind) -> Result<Instances> {
        let (database, budget) = (self.database, self.budget);
        let observed = |atom: &Pattern| &database.relations[atom.relation].observed[..];
        let table = |atom: &Pattern, role| Table {
            tuples: database.relations[atom.relation].tuples.clone(),
            slots: atom.slots.to_vec(),
            role,
        };
        let (mut tables, mut sums) = (Vec::new(), Vec::new());
        match &rule.shape {
            Shape::Logical { negated, plain } => {
                tables.extend(negated.iter().map(|atom| table(atom, Role::Negated(observed(atom)))));
                tables.extend(plain.iter().map(|atom| table(atom, Role::Plain(observed(atom)))));
            }
            Shape::Arithmetic { summands, .. } => {
                for summand in summands {
                    let sum = (!summand.summed.is_empty())
                        .then(|| Sum::new(summand, &rule.constants, database, &mut self.indexes));
                    tables.push(match &sum {
                        Some(sum) => Table {
                            tuples: sum.groups.keys.clone(),
                            slots: sum.fixed.clone(),
                            role: Role::Listed,
                        },
                        None => table(&summand.pattern, Role::Listed),
                    });
                    sums.push(sum);
                }
            }
        }
        let plan = Plan::new(tables, &rule.guards, &rule.constants, &mut self.indexes);
        let join = Join { plan: &plan, symbols: &database.symbols, budget };
        let context = Context { database, rule, kind, sums: &sums, is_strict: self.is_strict };
        let threads = rayon::current_num_threads();
        let is_small = plan.cost < SMALL_JOIN && sums.iter().all(Option::is_none);
        let shares = if threads == 1 || is_small { 1 } else { threads * SHARES_PER_THREAD };
        let ground_share = |share| {
            let mut builder = Builder::new(context);
            join.run(share, shares, &mut |found| {
                builder.add(found)?;
                if builder.bytes < BYTES_PER_REPORT {
                    Ok(())
                } else {
                    self.report(&mut builder.bytes, written)
                }
            })?;
            self.report(&mut builder.bytes, written).map(|()| builder.instances)
        };
        // The first error in the order of the shares is the one that a single thread would meet.
        let mut all = Instances::default();
        for share in (0..shares).into_par_iter().map(ground_share).collect::<Vec<_>>() {
            all.append(share?);
        }
        Ok(all)
    }

    /// Takes over a share's count of bytes. Fails once the ground rules would outgrow the limit.
    fn report(&self, bytes: &mut u64, rule: &syntax::Rule) -> Result<()> {
        let total = self.bytes.fetch_add(*bytes, Relaxed) + std::mem::take(bytes);
        if total as f64 * HEADROOM <= self.budget.memory.0 {
            return Ok(());
        }
        Err(Error::OutOfBudget(format!(
            "the ground rules will not fit in the memory limit of {}: they outgrow it at the rule {}. Narrow \
             that rule with a predicate that blocks its pairs, or raise the limit",
            self.budget.memory,
            rule.shown()
        )))
    }
}

/// The warnings about one rule.
fn remarks(
    rule: &syntax::Rule,
    slotted: &Slotted,
    instances: &Instances,
    database: &Database,
) -> impl Iterator<Item = String> {
    let (shown, Instances { count, broken, eased, dropped, .. }) = (rule.shown(), instances);
    let nothing = (*count == 0).then(|| {
        let joined: Vec<_> = match &slotted.shape {
            Shape::Logical { negated, .. } => negated.iter().collect(),
            Shape::Arithmetic { summands, .. } => summands.iter().map(|summand| &summand.pattern).collect(),
        };
        let empty = joined
            .iter()
            .map(|atom| &database.relations[atom.relation])
            .find(|relation| relation.tuples.len() == 0);
        let cause = empty.map(|relation| format!(", as {} has no atoms", relation.name)).unwrap_or_default();
        format!("the rule {shown} grounds to nothing{cause}")
    });
    let broken = broken.first.as_ref().map(|first| {
        format!(
            "observations alone break the hard rule {shown} {first}; such ground rules are left out: {}",
            broken.count
        )
    });
    let eased = eased.first.as_ref().map(|first| {
        format!(
            "observations miss the hard rule {shown} {first}, by {ROUNDED_DATA} at most, which is taken for rounding; \
             ground rules whose targets come as near as they can: {}",
            eased.count
        )
    });
    let dropped = dropped.first.as_ref().map(|first| {
        format!(
            "{first} is neither observed nor a target; ground rules of {shown} that are dropped so: {}",
            dropped.count
        )
    });
    [nothing, broken, eased, dropped].into_iter().flatten()
}

/// The warning about targets that nothing constrains.
fn free_targets(model: &Model) -> Option<String> {
    let mut is_free = vec![true; model.variables.len()];
    let forms = model.rules.iter().flat_map(|rule| rule.forms.iter());
    forms.flat_map(|form| form.reals).for_each(|real| is_free[real.index()] = false);
    let first = model.variables.name(VarId(is_free.iter().position(|&free| free)? as u32));
    let count = is_free.iter().filter(|&&free| free).count();
    Some(format!(
        "targets that no rule constrains, so that any value is as good as another: {count}, such as {first}"
    ))
}
