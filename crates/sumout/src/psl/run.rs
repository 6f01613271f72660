//! A PSL project from end to end: learn, infer, evaluate, and write what its options ask for.
//!
//! Each result is written as soon as it is known, so that a later phase that fails does not take it along.

use std::borrow::Cow;
use std::time::Instant;

use sumout_model::{
    Answer, Budget, Error, Evidence, Method, Model, Observation, QueryResult, Rational, Result, Seconds,
};
use sumout_psl::{Destinations, Grounding, Phase, Project, Truth};

use super::outcome::{Inferred, Learned, Outcome, Prediction, SUMMARIES, summaries};
use crate::{Inference, Options, learn_weights, likelihood_gain, write_text};

/// The share of the time left that a stage may take, if another follows it.
const BEFORE_ANOTHER: f64 = 0.7;

/// What a run does beyond what its project says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Job {
    /// Also find the posterior of each target, and score the means.
    pub marginals: bool,
    /// Also find how much learning raised the log-likelihood of the inference split's truth.
    pub likelihood_gain: bool,
}

/// Runs the phases that a project [has](Project::runs), and writes to its [destinations](Project::destinations).
///
/// The time limit holds for the whole run. The answer has the method of the last stage, the weakest guarantee of any,
/// and all warnings.
pub fn run(project: &Project, job: &Job, options: &Options) -> Result<Answer<Outcome>> {
    let (learns, infers) = (project.runs(Phase::Learn)?, project.runs(Phase::Infer)?);
    if !infers && (job.marginals || !learns) {
        return Err(Error::invalid("the project does not infer; set its option `runtime.inference` to true"));
    }
    if job.likelihood_gain && !(learns && infers) {
        return Err(Error::invalid(
            "there is a gain in likelihood only if the project both learns and infers",
        ));
    }
    let mut whole = Answer::exact(Outcome::default(), Method::Convex, Seconds::default());
    whole.warnings = project.check_methods()?;
    let destinations = project.destinations()?;
    destinations.prepare()?;
    let mut run = Run {
        written: project,
        project: Cow::Borrowed(project),
        destinations,
        options,
        clock: options.budget(),
        whole,
    };
    if learns {
        run.whole.value.learned = Some(run.learn(!infers)?);
    }
    if infers {
        run.whole.value.inferred = Some(run.infer(job)?);
    }
    Ok(run.whole)
}

struct Run<'a> {
    written: &'a Project,
    /// With the learned weights, once there are any.
    project: Cow<'a, Project>,
    destinations: Destinations,
    options: &'a Options,
    clock: Budget,
    whole: Answer<Outcome>,
}

impl Run<'_> {
    /// The options of a stage. A method or a precision that is asked for is meant for the last.
    fn options(&self, is_last: bool) -> Options {
        let whole = Options { time_limit: self.clock.time_left(), ..self.options.clone() };
        let time_limit = self.clock.share(BEFORE_ANOTHER).time_left();
        if is_last { whole } else { Options { time_limit, method: None, precision: None, ..whole } }
    }

    fn warn(&mut self, warnings: &[String]) {
        let new: Vec<_> =
            warnings.iter().filter(|warning| !self.whole.warnings.contains(warning)).cloned().collect();
        self.whole.warnings.extend(new);
    }

    /// Counts a stage's answer into the whole.
    fn note<T>(&mut self, answer: &Answer<T>) {
        self.warn(&answer.warnings);
        let whole = &mut self.whole;
        (whole.method, whole.diagnostics) = (answer.method, answer.diagnostics);
        whole.guarantee = whole.guarantee.max(answer.guarantee);
        whole.seconds.plan += answer.seconds.plan;
        whole.seconds.solve += answer.seconds.solve;
    }

    fn read(&mut self, phase: Phase, needs_truth: bool) -> Result<(Grounding, Option<Truth>)> {
        let started = Instant::now();
        let grounding = super::ground(&self.project, phase, &self.options(true))?;
        let truth = needs_truth.then(|| self.project.truth(&grounding, &self.clock)).transpose()?;
        let split = if phase == Phase::Learn { "in learning, " } else { "" };
        let warnings = grounding.warnings.iter().chain(truth.iter().flat_map(|truth| &truth.warnings));
        self.whole.warnings.extend(warnings.map(|warning| format!("{split}{warning}")));
        self.whole.value.read_seconds += started.elapsed().as_secs_f64();
        Ok((grounding, truth))
    }

    fn learn(&mut self, is_last: bool) -> Result<Answer<Learned>> {
        let (Grounding { model, mut rules, .. }, truth) = self.read(Phase::Learn, true)?;
        let truth = observations(&model, truth.as_ref(), "learning")?;
        let fitted = learn_weights(&model, &truth, &self.options(is_last))?;
        self.note(&fitted);
        let (mut weights, mut std_errors) =
            (fitted.value.values.iter().zip(&fitted.value.std_errors), Vec::new());
        for rule in &mut rules {
            let learned = rule.weight.and_then(|_| weights.next());
            std_errors.push(learned.and_then(|weight| *weight.1));
            if let Some((&weight, _)) = learned {
                rule.weight = Some(weight);
                self.project.to_mut().set_weight(rule.position, weight)?;
            }
        }
        let text = self.project.rule_text(Phase::Learn);
        if let Some(path) = &self.destinations.learned_rules {
            write_text(path, &text)?;
            self.whole.value.written.push(path.clone());
        }
        Ok(fitted.map(|_| Learned { rules, std_errors, text }))
    }

    fn infer(&mut self, job: &Job) -> Result<Inferred> {
        let (grounding, truth) =
            self.read(Phase::Infer, job.likelihood_gain || self.project.has_evaluations())?;
        let (model, evidence) = (&grounding.model, Evidence::default());
        if let Some(path) = &self.destinations.ground_rules {
            grounding.write_ground_rules(path)?;
            self.whole.value.written.push(path.clone());
        }
        let gain = || self.likelihood_gain(&grounding, truth.as_ref());
        let likelihood_gain = job.likelihood_gain.then(gain).transpose()?;
        likelihood_gain.iter().for_each(|gain| self.note(gain));
        let answer = Inference::new(model, &evidence, &self.options(!job.marginals)).map()?;
        let values: Vec<_> = answer.value.values.iter().map(|value| value.1).collect();
        if let Some(folder) = &self.destinations.folder {
            self.whole.value.written.extend(grounding.write_values(folder, &values)?);
        }
        let map = self.scored(answer, values, &grounding, truth.as_ref())?;
        let mut posterior = None;
        if job.marginals {
            let targets: Vec<_> = model.variables.ids().collect();
            let answer = Inference::new(model, &evidence, &self.options(true)).marginals(&targets)?;
            let columns = summaries(&answer.value);
            if let Some(folder) = &self.destinations.folder {
                let named: Vec<_> = SUMMARIES.into_iter().zip(columns.iter().map(Vec::as_slice)).collect();
                self.whole.value.written.extend(grounding.write_marginals(folder, &named)?);
            }
            let [means, ..] = columns;
            posterior = Some(self.scored(answer, means, &grounding, truth.as_ref())?);
        }
        Ok(Inferred { grounding, map, posterior, likelihood_gain })
    }

    /// The model has the learned weights, so this is minus the gain of going back to those as written.
    fn likelihood_gain(&self, grounding: &Grounding, truth: Option<&Truth>) -> Result<Answer<QueryResult>> {
        let truth = observations(&grounding.model, truth, "inference")?;
        let written: Vec<_> =
            grounding.rules.iter().filter_map(|rule| self.written.weight(rule.position)).collect();
        let loss = likelihood_gain(&grounding.model, &truth, &written, &self.options(false))?;
        Ok(loss.map(|loss| QueryResult { value: 0.0 - loss.value, ..loss }))
    }

    fn scored<T>(
        &mut self,
        answer: Answer<T>,
        values: Vec<f64>,
        grounding: &Grounding,
        truth: Option<&Truth>,
    ) -> Result<Prediction<T>> {
        self.note(&answer);
        let scores =
            truth.map_or(Ok(Vec::new()), |truth| self.project.evaluate(grounding, truth, &values))?;
        let unscored = scores.iter().filter(|own| own.atoms == 0);
        let warning = |own: &sumout_psl::Scores| {
            format!("no target of {} has a truth value to be scored by", own.predicate)
        };
        self.warn(&unscored.map(warning).collect::<Vec<_>>());
        Ok(Prediction { answer, values, scores })
    }
}

/// The targets that have a true value, as observations.
fn observations(model: &Model, truth: Option<&Truth>, split: &str) -> Result<Evidence> {
    let mut evidence = Evidence::default();
    for (real, value) in model.variables.ids().zip(truth.iter().flat_map(|truth| &truth.targets)) {
        if let Some(value) = value.and_then(|value| Rational::try_from(value).ok()) {
            evidence.observe(&model.variables, real, Observation::Value(value))?;
        }
    }
    if evidence.is_empty() {
        return Err(Error::invalid(format!("no target of the {split} split has a truth value")));
    }
    Ok(evidence)
}
