//! Marginal MAP by depth-first search.
//!
//! One pair of passes under a partial assignment bounds every state of every open variable, and the states that cannot
//! beat the best so far go at once. Tables give [ceilings](sumout_discrete::ceilings()). Otherwise the bounds are
//! marginals, since no completion of a partial assignment weighs more than all of them together; the nodes then number
//! about the inverse of the best assignment's probability, at worst. With reals, independent components are searched
//! apart, and each gets a first assignment before any is improved.

use sumout_compile::Parts;
use sumout_discrete::Ceilings;
use sumout_model::{
    Answer, Assignment, Error, Evidence, Guarantee, Marginal, Method, Observation, Result, SIGNED, Seconds,
    VarId,
};

use crate::planner::has_free_reals;
use crate::solver::Solver;

/// A bound must pass the best log score by this much, and by this share of it, so that rounding does not reopen ties.
const TIE: (f64, f64) = (1e-11, 1e-14);

/// `over` is sorted, and lists unobserved variables.
pub(crate) fn solve(solver: Solver<'_>, over: &[VarId]) -> Result<Answer<Assignment>> {
    if !has_free_reals(solver.model, solver.evidence) {
        return run(vec![Search::new(solver, over.iter().map(|&variable| (variable, variable)).collect())]);
    }
    let Parts { cut: constants, others } = Parts::new(solver.model, solver.evidence, &[], solver.budget)?;
    let evidence = &Evidence::default();
    let searches = [&constants].into_iter().chain(&others).map(|part| {
        let own = part.shared_with(over).into_iter().map(|(own, position)| (own, over[position]));
        Search::new(Solver { model: &part.model, evidence, ..solver }, own.collect())
    });
    run(searches.collect())
}

fn run(mut searches: Vec<Search<'_>>) -> Result<Answer<Assignment>> {
    let empty = Assignment::best(Vec::new(), 0.0);
    let mut answer = Answer::exact(empty, Method::Elimination, Seconds::default());
    for search in &mut searches {
        while search.best.is_none() {
            if search.open.is_empty() {
                return Err(sumout_discrete::zero_mass());
            }
            search.step(&mut answer)?;
        }
    }
    let mut unfinished: Vec<_> = searches.iter_mut().collect();
    while let Some(search) = unfinished.pop() {
        match search.step(&mut answer) {
            Ok(()) if search.open.is_empty() => {}
            Ok(()) => unfinished.push(search),
            Err(error) if error.is_out_of_budget() => {
                answer.guarantee = answer.guarantee.max(Guarantee::Bounded);
                answer.warnings.push(
                    "the search was stopped: this is the best so far, and may not be the best".to_owned(),
                );
                break;
            }
            Err(error) => return Err(error),
        }
    }
    for search in searches {
        let Some((log_score, mut best)) = search.best else { continue };
        best.sort_unstable();
        answer.value.states.extend(best.into_iter().map(|(at, state)| (search.over[at].1, state)));
        answer.value.log_score += log_score;
        answer.value.upper_bound += search.open.iter().map(|node| node.bound).fold(log_score, f64::max);
    }
    Ok(answer)
}

/// A variable, by its position among those to assign, and its state.
type Choice = (usize, u32);

/// A partial assignment, with a bound on the log score of its completions.
struct Node {
    /// How many choices it shares with the trail, and its own after those.
    shared: usize,
    choices: Vec<Choice>,
    bound: f64,
}

/// The search in one component.
struct Search<'a> {
    solver: Solver<'a>,
    /// The variables to assign: in the solver's model, and in the whole.
    over: Vec<(VarId, VarId)>,
    /// Whether tables may still give ceilings.
    has_ceilings: bool,
    /// The choices of the node that was visited last.
    trail: Vec<Choice>,
    /// The nodes still to visit, the most promising last.
    open: Vec<Node>,
    /// The best full assignment so far, after its log score.
    best: Option<(f64, Vec<Choice>)>,
}

impl<'a> Search<'a> {
    fn new(solver: Solver<'a>, over: Vec<(VarId, VarId)>) -> Self {
        let root = Node { shared: 0, choices: Vec::new(), bound: f64::INFINITY };
        let has_ceilings = solver.planner.allows_tables(solver.model, solver.evidence);
        Self { solver, over, has_ceilings, trail: Vec::new(), open: vec![root], best: None }
    }

    /// What a bound must pass.
    fn threshold(&self) -> f64 {
        self.best.as_ref().map_or(f64::NEG_INFINITY, |(score, _)| score + TIE.0 + TIE.1 * score.abs())
    }

    /// Visits the next node, and notes in `answer` how its bounds were computed. On failure it stays open.
    fn step(&mut self, answer: &mut Answer<Assignment>) -> Result<()> {
        let Some(node) = self.open.pop().filter(|node| node.bound > self.threshold()) else { return Ok(()) };
        self.trail.truncate(node.shared);
        self.trail.extend(&node.choices);
        let mut states = vec![None; self.over.len()];
        self.trail.iter().for_each(|&(at, state)| states[at] = Some(state));
        let undecided: Vec<_> = (0..states.len()).filter(|&at| states[at].is_none()).collect();
        let targets: Vec<_> = undecided.iter().map(|&at| self.over[at].0).collect();
        let is_root = node.bound == f64::INFINITY;
        let found = match self.evidence(&states).and_then(|evidence| self.bounds(&evidence, &targets)) {
            Ok(found) => found,
            Err(Error::NoAnswer(_)) if !is_root => return Ok(()),
            Err(error) => {
                self.open.push(node);
                return Err(error);
            }
        };
        if is_root && !self.over.is_empty() {
            answer.method = found.method;
        }
        if found.guarantee > answer.guarantee {
            (answer.guarantee, answer.warnings) = (found.guarantee, found.warnings);
        }
        if !undecided.is_empty() {
            self.expand(node.bound.min(found.value.log), &undecided, &found.value, is_root);
        } else if found.value.log > self.threshold() {
            self.best = Some((found.value.log, self.trail.clone()));
        }
        Ok(())
    }

    /// The solver's evidence, with the state of each variable that has one.
    fn evidence(&self, states: &[Option<u32>]) -> Result<Evidence> {
        let Solver { model, evidence: earlier, .. } = self.solver;
        let assigned: Vec<_> =
            self.over.iter().zip(states).filter_map(|(own, state)| Some((own.0, (*state)?))).collect();
        let mut evidence =
            earlier.filtered(|variable| assigned.binary_search_by_key(&variable, |pair| pair.0).is_err());
        for (variable, state) in assigned {
            let observation = match earlier.get(variable) {
                Some(Observation::Likelihood(weights)) => Observation::Likelihood(
                    weights.iter().zip(0..).map(|(weight, own)| weight * f64::from(own == state)).collect(),
                ),
                _ => Observation::State(state),
            };
            evidence.observe(&model.variables, variable, observation)?;
        }
        Ok(evidence)
    }

    /// Bounds on the assignments of the targets. With no targets, that is the score.
    fn bounds(&mut self, evidence: &Evidence, targets: &[VarId]) -> Result<Answer<Ceilings>> {
        let solver = Solver { evidence, ..self.solver };
        solver.budget.check()?;
        if self.has_ceilings {
            match solver.on_tables(|model, evidence| {
                sumout_discrete::ceilings(model, evidence, targets, solver.budget)
            }) {
                Err(Error::TooWide { .. } | Error::Unsupported(_)) => self.has_ceilings = false,
                settled => return settled,
            }
        }
        let found = solver.marginals(targets)?;
        if found.value.mass.sign < 0 || found.warnings.iter().any(|warning| warning == SIGNED) {
            let reason = "a weight is negative in places, so marginals do not bound the best assignment";
            return Err(Error::Unsupported(reason.to_owned()));
        }
        // A share of zero may have underflowed, and still be above the best score.
        let logs = |(_, marginal): &(VarId, Marginal)| match marginal {
            Marginal::Discrete(shares) => {
                shares.iter().map(|share| share.max(f64::MIN_POSITIVE).ln()).collect()
            }
            Marginal::Real { .. } => unreachable!("only discrete variables are assigned"),
        };
        Ok(found
            .map(|own| Ceilings { log: own.mass.log, relative: own.marginals.iter().map(logs).collect() }))
    }

    /// Fixes the variables that have one promising state, and branches on the one whose best bound is least.
    fn expand(&mut self, mut bound: f64, undecided: &[usize], found: &Ceilings, is_root: bool) {
        let (mut likeliest, mut branches) = (Vec::new(), Vec::<(f64, Choice)>::new());
        for (&at, relative) in undecided.iter().zip(&found.relative) {
            let bounds = relative.iter().zip(0..).map(|(log, state)| (found.log + log, (at, state)));
            let mut promising: Vec<_> = bounds.filter(|branch| branch.0 > self.threshold()).collect();
            promising.sort_by(|one, other| one.0.total_cmp(&other.0));
            let Some(&(top, choice)) = promising.last() else { return };
            bound = bound.min(top);
            if promising.len() == 1 {
                self.trail.push(choice);
                continue;
            }
            likeliest.push(choice);
            if branches.last().is_none_or(|other| top < other.0) {
                branches = promising;
            }
        }
        let (shared, is_forced) = (self.trail.len(), branches.is_empty());
        let child =
            |(own, choice): (f64, Choice)| Node { shared, choices: vec![choice], bound: own.min(bound) };
        self.open.extend(branches.into_iter().map(child));
        if is_root || is_forced {
            self.open.push(Node { shared, choices: likeliest, bound });
        }
    }
}
