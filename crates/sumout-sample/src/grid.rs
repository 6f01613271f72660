//! Elimination on random grids.
//!
//! Each real gets one point in each of G strata of its axis, and all its factors share those points. The table
//! engine then sums over every combination, which is an unbiased estimate of Z. A replicate costs about
//! G^(width + 1), and the tree is planned once for each stage. The posterior of a table's entries gives the
//! means of the terms on its scope, so all queries share one downward pass. Tables hold no negative weights.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::RngExt;
use sumout_compile::{Evaluator, Gate, GateId, Lanes, Linear, Scope};
use sumout_discrete::Template;
use sumout_model::{Budget, Error, Method, Result, VarId};

use crate::density::{Density, Factor};
use crate::estimator::{Estimator, Kind, Random};
use crate::proposal::Proposal;
use crate::switches::Joint;
use crate::tally::{Layout, Question, Tally};
use crate::weight::{Constraints, LANES, Weight};

/// The first stage has the most strata of these at which a replicate is cheap, or else the last.
const FIRST_STRATA: [usize; 5] = [32, 20, 12, 8, 4];
const CHEAP: f64 = 1.5e6;

/// The most that a replicate may cost, and the most memory that it may take.
const DEAREST: f64 = 1e9;
const MOST_BYTES: f64 = 3e8;

/// The replicates whose marginals move the strata before a stage, and the share of strata that stay spread out.
const PILOTS: usize = 4;
const RESERVE: f64 = 0.25;

/// An entry so far below the largest of its table, in its log, is as good as zero.
const DEPTH: f64 = 1e13;

/// The factors and the addends of queries that have one scope.
struct Leaf<'a> {
    scope: Scope,
    weight: Weight<'a>,
    addends: Evaluator,
    /// The query of each addend.
    owners: Vec<usize>,
}

struct Stage {
    strata: usize,
    /// For the question, and for all marginals.
    template: Template,
    pilot: Template,
    cost: f64,
}

pub(crate) struct Grid<'a> {
    density: &'a Density<'a>,
    /// The first leaves are those of the free variables alone, in order.
    leaves: Vec<Leaf<'a>>,
    layout: Arc<Layout>,
    stage: Stage,
    has_begun: bool,
}

/// Each term as a sum, so that a long one does not make one wide table.
pub(crate) fn addends(density: &mut Density<'_>) -> Vec<Vec<GateId>> {
    let circuit = &mut density.circuit;
    let split = |&term: &GateId| {
        let parts = if let Gate::Sum(parts) = circuit.gate(term) { parts.to_vec() } else { vec![term] };
        let mut addends = Vec::new();
        for part in parts {
            let Some(form) = circuit.linear(part).filter(|form| form.terms().len() > 1).cloned() else {
                addends.push(part);
                continue;
            };
            let mut linear = |form: Linear| circuit.add(Gate::Linear(Box::new(form)));
            addends.push(linear(form.constant().clone().into()));
            let pairs: Vec<_> = form
                .terms()
                .iter()
                .map(|(real, by)| [linear(Linear::variable(*real)), linear(by.clone().into())])
                .collect();
            addends
                .extend(pairs.into_iter().map(|pair| circuit.add(Gate::Product(pair.into_iter().collect()))));
        }
        addends
    };
    density.terms.iter().map(split).collect()
}

impl<'a> Grid<'a> {
    /// Fails if there is no real, or if the model is too wide.
    pub fn new(
        density: &'a Density<'a>,
        addends: &[Vec<GateId>],
        layout: Arc<Layout>,
        budget: &Budget,
    ) -> Result<Self> {
        let Some(&real) = density.free.iter().find(|&&variable| density.variables.is_real(variable)) else {
            return Err(inapplicable("there is no real to integrate"));
        };
        // A constant goes with any variable.
        let key = |scope: &[VarId]| {
            (
                scope.len().max(1),
                Scope::from_slice(if scope.is_empty() { std::slice::from_ref(&real) } else { scope }),
            )
        };
        let mut groups: BTreeMap<_, (Vec<&Factor>, Vec<GateId>, Vec<usize>)> =
            density.free.iter().map(|&variable| (key(&[variable]), Default::default())).collect();
        density
            .factors
            .iter()
            .for_each(|factor| groups.entry(key(&factor.scope)).or_default().0.push(factor));
        for (owner, &addend) in
            addends.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |one| (at, one)))
        {
            let (_, gates, owners) = groups.entry(key(&density.circuit.scope(addend))).or_default();
            gates.push(addend);
            owners.push(owner);
        }
        let leaf = |((_, scope), (factors, gates, owners)): (_, (_, Vec<_>, _))| Leaf {
            scope,
            weight: Weight::new(density, factors, Constraints::Counted),
            addends: Evaluator::of_gates(&density.circuit, &gates),
            owners,
        };
        let leaves: Vec<_> = groups.into_iter().map(leaf).collect();
        let mut found = None;
        for strata in FIRST_STRATA {
            // A large model is dear at any width, and few strata would not help it.
            let cheap = CHEAP.max(2e4 * leaves.len() as f64);
            let limit = if strata == FIRST_STRATA[FIRST_STRATA.len() - 1] { DEAREST } else { cheap };
            found = Stage::plan(density, &leaves, &layout, strata, limit, budget)?;
            if found.is_some() {
                break;
            }
        }
        let stage =
            found.ok_or_else(|| inapplicable("too many variables meet in one factor, query or step"))?;
        Ok(Self { density, leaves, layout, stage, has_begun: false })
    }

    /// Sums over one random grid, and adds it to a tally.
    fn sum(
        &self,
        template: &Template,
        layout: &Layout,
        tally: &mut Tally,
        random: &mut Random,
        budget: &Budget,
    ) -> Result<()> {
        let density = self.density;
        let (mut nodes, mut volumes) = (vec![Vec::new(); density.variables.len()], Vec::new());
        for &variable in &density.free {
            let (values, logs): (Vec<_>, Vec<_>) = match density.variables.states(variable) {
                Some(states) => (0..states).map(|state| (f64::from(state), 0.0)).unzip(),
                None => layout.proposal.axis(variable).stratified(self.stage.strata, || random.random()),
            };
            nodes[variable.index()] = values;
            volumes.push(logs);
        }
        let (mut points, mut scratch) = (density.points::<LANES>(), Vec::new());
        let (mut tables, mut log_scale) = (Vec::new(), 0.0);
        for (at, leaf) in self.leaves.iter().enumerate() {
            let mut logs = Vec::new();
            visit(&leaf.scope, &nodes, &mut points, budget, |points, lanes| {
                let values = leaf.weight.at(points, &mut scratch);
                (0..lanes).try_for_each(|lane| match values.enforced(lane)? {
                    log if log > f64::NEG_INFINITY && values.sign[lane] < 0.0 => {
                        Err(inapplicable("a weight is negative in places, and tables cannot hold that"))
                    }
                    log => {
                        logs.push(log);
                        Ok(())
                    }
                })
            })?;
            logs.iter_mut()
                .zip(volumes.get(at).into_iter().flatten())
                .for_each(|(log, volume)| *log += volume);
            let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            if top == f64::NEG_INFINITY {
                return Ok(());
            }
            logs.iter_mut()
                .for_each(|log| *log = if top - *log < DEPTH { *log - top } else { f64::NEG_INFINITY });
            log_scale += top;
            tables.push(logs);
        }
        let has_terms = !layout.question.terms.is_empty();
        let mut is_asked: Vec<_> =
            self.leaves.iter().map(|leaf| has_terms && !leaf.owners.is_empty()).collect();
        let home = |target: &VarId| density.free.partition_point(|other| other < target);
        layout.question.targets.iter().for_each(|target| is_asked[home(target)] = true);
        let leaf_of = |joint: &Joint| {
            let scope = &density.factors[joint.factor].scope;
            self.leaves.partition_point(|leaf| (leaf.scope.len(), &leaf.scope) < (scope.len(), scope))
        };
        layout.question.joints.iter().for_each(|joint| is_asked[leaf_of(joint)] = true);
        let summed = template.sum(&tables, &is_asked, &budget.quiet())?;
        let [weight] = tally.weigh(&[summed.log + log_scale], &[1.0]);
        for (at, target) in layout.question.targets.iter().enumerate() {
            for (&value, share) in nodes[target.index()].iter().zip(&summed.posteriors[home(target)]) {
                tally.add_target(layout, at, value, weight * share);
            }
        }
        for (at, leaf) in layout.question.joints.iter().map(leaf_of).enumerate() {
            let mut shares = summed.posteriors[leaf].chunks(LANES);
            visit(&self.leaves[leaf].scope, &nodes, &mut points, budget, |points, _| {
                for (lane, share) in shares.next().unwrap_or_default().iter().enumerate() {
                    tally.add_joint(layout, at, |id| points[id.index()][lane], weight * share);
                }
                Ok(())
            })?;
        }
        if !has_terms || weight == 0.0 {
            return Ok(());
        }
        // The mean magnitude of a term only sets its scale, so the sum of those of its addends stands for it.
        for (leaf, posterior) in
            self.leaves.iter().zip(&summed.posteriors).filter(|(leaf, _)| !leaf.owners.is_empty())
        {
            let mut shares = posterior.chunks(LANES);
            visit(&leaf.scope, &nodes, &mut points, budget, |points, _| {
                let shares = shares.next().unwrap_or_default();
                for (at, values) in leaf.addends.evaluate(&mut Lanes(points), &mut scratch).enumerate() {
                    for (share, value) in shares.iter().zip(values).filter(|(share, _)| **share > 0.0) {
                        tally.sums[2 * leaf.owners[at]] += weight * share * value;
                        tally.sums[2 * leaf.owners[at] + 1] += weight * share * value.abs();
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn adapted(&self, random: &mut Random, budget: &Budget) -> Result<Proposal> {
        let density = self.density;
        let layout = Layout::new(density, Question::everything(density), self.layout.proposal.clone());
        let mut tally = Tally::new(&layout);
        (0..PILOTS).try_for_each(|_| self.sum(&self.stage.pilot, &layout, &mut tally, random, budget))?;
        // One lucky grid would pull the strata onto one spot of a ridge, and the rest would go unseen.
        if tally.effective_size() < PILOTS as f64 / 2.0 {
            return Ok(layout.proposal);
        }
        // Strata follow the square root of the density, since the tails of a marginal are its steepest parts.
        for (at, &real) in density.free.iter().enumerate().filter(|(_, id)| density.variables.is_real(**id)) {
            for (bin, mass) in tally.sums[layout.bins(at)].iter_mut().enumerate() {
                *mass = (*mass * layout.proposal.axis(real).width(bin)).sqrt();
            }
        }
        // A bin that few strata reach has a noisy mass.
        let draws = tally.effective_size() * self.stage.strata as f64;
        Ok(layout.adapted(&tally, 0.7 * draws / (draws + 100.0), RESERVE))
    }
}

impl Stage {
    /// `None` if a replicate would cost more than `limit`, or would not fit in memory.
    fn plan(
        density: &Density<'_>,
        leaves: &[Leaf<'_>],
        layout: &Layout,
        strata: usize,
        limit: f64,
        budget: &Budget,
    ) -> Result<Option<Self>> {
        let variables = density.variables;
        let sizes: Vec<_> =
            variables.ids().map(|id| variables.states(id).map_or(strata as f64, f64::from)).collect();
        let fill = |leaf: &Leaf<'_>| {
            let entries: f64 = leaf.scope.iter().map(|variable| sizes[variable.index()]).product();
            500.0 + entries * (10.0 + 0.3 * (leaf.weight.operations() + leaf.addends.operations() as f64))
        };
        let filling: f64 = leaves.iter().map(fill).sum();
        let plan = |with_posteriors| {
            let scopes = leaves.iter().map(|leaf| leaf.scope.iter().copied()).collect();
            let template = Template::new(sizes.clone(), scopes, with_posteriors, &budget.quiet())?;
            Ok::<_, Error>(
                template.filter(|template| template.memory().0 <= MOST_BYTES.min(budget.memory.0 / 2.0)),
            )
        };
        if filling > limit {
            return Ok(None);
        }
        let Some(template) = plan(layout.len() > 0)? else { return Ok(None) };
        let cost = filling + 2.0 * template.nanoseconds();
        if cost > limit {
            return Ok(None);
        }
        Ok(plan(true)?.map(|pilot| Self { strata, template, pilot, cost }))
    }
}

/// Puts the combinations of the nodes of a scope into `points`, some lanes at a time. The last variable changes
/// fastest.
fn visit(
    scope: &[VarId],
    nodes: &[Vec<f64>],
    points: &mut [[f64; LANES]],
    budget: &Budget,
    mut work: impl FnMut(&[[f64; LANES]], usize) -> Result<()>,
) -> Result<()> {
    let entries: usize = scope.iter().map(|variable| nodes[variable.index()].len()).product();
    for start in (0..entries).step_by(LANES) {
        if start % (64 * LANES) == 0 {
            budget.check()?;
        }
        let mut stride = 1;
        for variable in scope.iter().rev() {
            let values = &nodes[variable.index()];
            let (mut node, mut repeats) = (start / stride % values.len(), stride - start % stride);
            for lane in &mut points[variable.index()] {
                *lane = values[node];
                repeats -= 1;
                if repeats == 0 {
                    (node, repeats) = (if node + 1 == values.len() { 0 } else { node + 1 }, stride);
                }
            }
            stride *= values.len();
        }
        work(points, LANES.min(entries - start))?;
    }
    Ok(())
}

fn inapplicable(reason: &str) -> Error {
    Error::Unsupported(format!("the method `grid` does not apply: {reason}"))
}

impl Estimator for Grid<'_> {
    fn forecast(&self, precision: f64) -> f64 {
        // A jump in a weight leaves a variance of the order of 1 / G^2.
        (precision * self.stage.strata as f64).powi(-2).clamp(40.0, 4e3) / 10.0 * self.stage.cost
    }

    fn advance(&mut self, random: &mut Random, budget: &Budget) -> Result<bool> {
        if std::mem::replace(&mut self.has_begun, true) {
            let strata = (self.stage.strata as f64
                * 8f64.powf(1.0 / (self.stage.template.width() + 1).max(2) as f64))
            .ceil();
            match Stage::plan(self.density, &self.leaves, &self.layout, strata as usize, DEAREST, budget)? {
                Some(stage) => self.stage = stage,
                None => return Ok(false),
            }
        }
        let proposal = self.adapted(random, budget)?;
        self.layout = Arc::new(Layout::new(self.density, self.layout.question.clone(), proposal));
        Ok(true)
    }

    fn kind(&self) -> Kind {
        Kind { method: Method::Grid, name: "grid", sound_draws: 100.0, always_advances: false }
    }

    fn width(&self) -> Option<usize> {
        Some(self.stage.template.width())
    }

    fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    fn cost(&self) -> f64 {
        self.stage.cost
    }

    fn memory(&self) -> f64 {
        self.stage.template.memory().0
    }

    fn replicate(&self, random: &mut Random, budget: &Budget) -> Result<Tally> {
        let mut tally = Tally::new(&self.layout);
        self.sum(&self.stage.template, &self.layout, &mut tally, random, budget)?;
        tally.count_as(self.stage.strata as f64);
        Ok(tally)
    }
}
