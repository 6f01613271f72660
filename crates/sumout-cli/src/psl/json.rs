//! The outcome of a PSL run as JSON. Its values and posteriors have the fields that `map` and `marginals` give.

use std::io::{self, Write};

use serde_core::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};
use sumout::Answer;
use sumout::psl::{GroundedRule, Inferred, Outcome, Scores};

use crate::json::{assignment, line, marginals, provenance};

/// Writes the outcome of a PSL run as one JSON object, and a line break.
pub fn write_psl_json(out: &mut impl Write, answer: &Answer<Outcome>) -> io::Result<()> {
    line(out, &Report(answer))
}

struct Report<'a>(&'a Answer<Outcome>);

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Outcome { learned, inferred, written, read_seconds } = &self.0.value;
        let (mut object, mut stages) = (serializer.serialize_map(None)?, json!({}));
        if let Some(learned) = learned {
            let mut rules: Vec<_> = learned.value.rules.iter().map(rule).collect();
            rules
                .iter_mut()
                .zip(&learned.value.std_errors)
                .for_each(|(rule, error)| rule["std_error"] = json!(error));
            object.serialize_entry("learned", &rules)?;
            stages["learn"] = stage(learned);
        }
        if let Some(Inferred { grounding, map, posterior, likelihood_gain }) = inferred {
            let variables = &grounding.model.variables;
            object.serialize_entry("rules", &grounding.rules.iter().map(rule).collect::<Vec<_>>())?;
            object.serialize_entry("ground_rules", &grounding.ground_rules())?;
            object.serialize_entry("targets", &variables.len())?;
            assignment(&mut object, variables, &map.answer.value)?;
            stages["map"] = stage(&map.answer);
            let mut evaluations: Vec<_> = map.scores.iter().map(|scores| evaluation(scores, "map")).collect();
            if let Some(posterior) = posterior {
                marginals(&mut object, variables, &posterior.answer.value, &[])?;
                stages["marginals"] = stage(&posterior.answer);
                evaluations.extend(posterior.scores.iter().map(|scores| evaluation(scores, "mean")));
            }
            object.serialize_entry("evaluations", &evaluations)?;
            if let Some(Answer { value: gain, .. }) = likelihood_gain {
                object.serialize_entry(
                    "likelihood_gain",
                    &json!({"value": gain.value, "std_error": gain.std_error}),
                )?;
            }
        }
        object.serialize_entry(
            "written",
            &written.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        )?;
        object.serialize_entry("stages", &stages)?;
        provenance(&mut object, self.0, *read_seconds)?;
        object.end()
    }
}

fn rule(rule: &GroundedRule) -> Value {
    json!({"rule": rule.text, "weight": rule.weight, "ground_rules": rule.ground_rules})
}

fn stage<T>(answer: &Answer<T>) -> Value {
    let seconds = answer.seconds.plan + answer.seconds.solve;
    json!({"method": answer.method.name(), "guarantee": answer.guarantee.name(), "seconds": seconds})
}

fn evaluation(scores: &Scores, of: &str) -> Value {
    let Scores { predicate, evaluator, atoms, figures } = scores;
    let mut object = json!({"predicate": predicate, "evaluator": evaluator.name(), "of": of, "atoms": atoms});
    object["main"] = json!(figures[0].0);
    figures.iter().for_each(|(name, value)| object[name] = json!(value));
    object
}
