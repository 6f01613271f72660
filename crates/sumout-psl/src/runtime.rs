//! What a project's options ask of a run: which of PSL's methods, and where the results go.

use std::path::PathBuf;

use sumout_formats::reading::quoted;
use sumout_model::{Error, Result};

use crate::settings::class_name;
use crate::{Phase, Project};

/// PSL's classes that look for the values of least energy.
const SOLVERS: &[&str] = &[
    "ADMMInference",
    "MPEInference",
    "DualBCDInference",
    "DistributedDualBCDInference",
    "SGDInference",
    "SGDStreamingInference",
    "DCDInference",
    "DCDStreamingInference",
];

/// PSL's classes that learn weights.
const LEARNERS: &[&str] = &[
    "StructuredPerceptron",
    "MaxLikelihoodMPE",
    "MaxPiecewisePseudoLikelihood",
    "Energy",
    "SquaredError",
    "BinaryCrossEntropy",
    "GridSearch",
    "RandomGridSearch",
    "GuidedRandomGridSearch",
    "ContinuousRandomGridSearch",
    "Hyperband",
    "GaussianProcessPrior",
];

/// Where a run writes. Paths are relative to the working directory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Destinations {
    /// The folder for the targets: `runtime.inference.output.results.dir`.
    pub folder: Option<PathBuf>,
    /// `runtime.learn.output.model.path`; or else `M-learned.psl` beside the `M.psl` of an older project, or
    /// `learned.psl` in the folder.
    pub learned_rules: Option<PathBuf>,
    /// `runtime.inference.output.groundrules.path`.
    pub ground_rules: Option<PathBuf>,
}

impl Destinations {
    /// Makes the folders, so that a path that cannot be written is found before the work and not after it.
    pub fn prepare(&self) -> Result<()> {
        let parents =
            [&self.learned_rules, &self.ground_rules].into_iter().flatten().filter_map(|file| file.parent());
        parents.chain(self.folder.as_deref()).try_for_each(crate::output::make_folder)
    }
}

impl Project {
    /// Where the phases that it [runs](Self::runs) write.
    pub fn destinations(&self) -> Result<Destinations> {
        let path = |phase, name| self.settings(phase).text(name).map(PathBuf::from);
        let mut destinations = Destinations::default();
        let folder = path(Phase::Infer, "runtime.inference.output.results.dir");
        if self.runs(Phase::Learn)? {
            let default =
                || self.learned_rules.clone().or_else(|| Some(folder.as_ref()?.join("learned.psl")));
            destinations.learned_rules =
                path(Phase::Learn, "runtime.learn.output.model.path").or_else(default);
        }
        if self.runs(Phase::Infer)? {
            destinations.ground_rules = path(Phase::Infer, "runtime.inference.output.groundrules.path");
            destinations.folder = folder;
        }
        Ok(destinations)
    }

    /// Fails if the options name a Java class whose work sumout does not do. Gives a warning if they name a learner.
    pub fn check_methods(&self) -> Result<Vec<String>> {
        let named = |phase, option, known: &[&str]| {
            let (settings, is_run) = (self.settings(phase), self.runs(phase)?);
            match settings.text(option).map(class_name).filter(|_| is_run) {
                Some(class) if !known.contains(&class) => Err(Error::invalid(format!(
                    "sumout cannot run the Java class {}; it stands in for {}",
                    quoted(class),
                    known.join(", ")
                ))),
                class => Ok(class.map(str::to_owned)),
            }
        };
        named(Phase::Infer, "runtime.inference.method", SOLVERS)?;
        let learner = named(Phase::Learn, "runtime.learn.method", LEARNERS)?;
        Ok(Vec::from_iter(
            learner.map(|class| format!("the weights are learned by maximum likelihood, not by {class}")),
        ))
    }
}
