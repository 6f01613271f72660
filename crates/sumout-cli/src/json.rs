//! Answers as JSON. They are streamed, since a model may have a million variables.
//!
//! A float that is not finite, such as the log of zero, is written as `null`.

use std::io::{self, Write};

use serde_core::ser::{Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;
use sumout::{
    Accuracy, Answer, Assignment, Convergence, Diagnostics, Domain, Explanation, Marginal, Marginals, Mass,
    Method, QUANTILE_LEVELS, QueryResult, VarId, Variables,
};

use crate::{Finding, Report, joint, points};

/// Writes one object, and a line break.
pub fn line(out: &mut impl Write, object: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, object)?;
    writeln!(out)
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (answer, variables) = (&self.answer, &*self.variables);
        let mut object = serializer.serialize_map(None)?;
        match &answer.value {
            Finding::Mass(value) => mass(&mut object, value)?,
            Finding::Marginals(value, points) => {
                mass(&mut object, &value.mass)?;
                marginals(&mut object, variables, value, points)?;
            }
            Finding::MaxMarginals(value) => {
                object.serialize_entry("log_score", &value.mass.log)?;
                marginals(&mut object, variables, value, &[])?;
            }
            Finding::Assignment(value) => assignment(&mut object, variables, value)?,
            Finding::Joint(targets, value) => {
                mass(&mut object, &value.mass)?;
                let rows = joint::rows(variables, targets, value)
                    .map(|(states, share)| JointRow(variables, states, share));
                object.serialize_entry("joint", &rows.collect::<Vec<_>>())?;
                optional(&mut object, "marginal_error", value.std_error)?;
            }
            Finding::Ranking(all) => {
                assignment(&mut object, variables, &all[0])?;
                object.serialize_entry(
                    "top",
                    &all.iter().map(|own| Ranked(variables, own)).collect::<Vec<_>>(),
                )?;
            }
            Finding::Probabilities(results) | Finding::Expectations(results) => {
                object.serialize_entry("results", &results.iter().map(Expectation).collect::<Vec<_>>())?;
            }
            Finding::Samples(rows) => object.serialize_entry("samples", rows)?,
            Finding::Explanation(value) => explanation(&mut object, value)?,
        }
        provenance(&mut object, answer, self.read_seconds)?;
        object.end()
    }
}

/// The fields that every answer has.
pub fn provenance<M: SerializeMap, T>(
    object: &mut M,
    answer: &Answer<T>,
    read_seconds: f64,
) -> Result<(), M::Error> {
    object.serialize_entry("method", answer.method.name())?;
    object.serialize_entry("guarantee", answer.guarantee.name())?;
    optional(object, "diagnostics", answer.diagnostics.map(Trust))?;
    optional(object, "convergence", answer.convergence.map(Ending))?;
    let seconds = [("read", read_seconds), ("plan", answer.seconds.plan), ("solve", answer.seconds.solve)];
    object.serialize_entry("seconds", &Object(seconds))?;
    object.serialize_entry("warnings", &answer.warnings)
}

pub fn mass<M: SerializeMap>(object: &mut M, mass: &Mass) -> Result<(), M::Error> {
    object.serialize_entry("log_z", &mass.log)?;
    object.serialize_entry("sign", &mass.sign)?;
    optional(object, "rational", mass.rational.as_ref().map(ToString::to_string))?;
    optional(object, "log_z_lower", mass.bounds.map(|bounds| bounds[0]))?;
    optional(object, "log_z_upper", mass.bounds.map(|bounds| bounds[1]))?;
    optional(object, "std_error", mass.std_error)
}

/// Writes a field only if it has a value.
pub fn optional<M: SerializeMap>(
    object: &mut M,
    key: &str,
    value: Option<impl Serialize>,
) -> Result<(), M::Error> {
    value.map_or(Ok(()), |value| object.serialize_entry(key, &value))
}

pub fn marginals<M: SerializeMap>(
    object: &mut M,
    variables: &Variables,
    value: &Marginals,
    points: &[Option<Vec<[f64; 3]>>],
) -> Result<(), M::Error> {
    let named = value.marginals.iter().enumerate().map(|(at, (id, marginal))| {
        let points = points.get(at).and_then(Option::as_deref);
        let accuracy = value.accuracy.get(at).copied();
        let std_error = accuracy.map_or(value.std_error, |own| own.std_error);
        (
            variables.name(*id),
            Posterior { domain: variables.domain(*id), marginal, std_error, accuracy, points },
        )
    });
    object.serialize_entry("marginals", &Object(named))?;
    optional(object, "marginal_error", value.std_error)
}

pub fn assignment<M: SerializeMap>(
    object: &mut M,
    variables: &Variables,
    value: &Assignment,
) -> Result<(), M::Error> {
    object.serialize_entry("assignment", &Assigned(variables, value))?;
    optional(object, "energy", value.energy)?;
    optional(object, "gap", value.energy.map(|_| value.gap()))?;
    object.serialize_entry("log_score", &value.log_score)?;
    object.serialize_entry("upper_bound", &value.upper_bound)?;
    // Written as text, so that it has the decimals of its file.
    optional(object, "cost", value.cost.and_then(|cost| RawValue::from_string(cost.to_string()).ok()))?;
    optional(object, "integral", value.integral)
}

fn named<'a>(variables: &'a Variables, states: &'a [(VarId, u32)]) -> impl Serialize {
    Object(states.iter().map(|&(id, state)| (variables.name(id), variables.domain(id).label(state))))
}

/// The states and the values together, in declared order.
#[derive(Clone, Copy)]
struct Assigned<'a>(&'a Variables, &'a Assignment);

impl Serialize for Assigned<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self(variables, best), mut object) = (*self, serializer.serialize_map(None)?);
        let mut values = best.values.iter().peekable();
        for &(id, state) in &best.states {
            while let Some((real, value)) = values.next_if(|own| own.0 < id) {
                object.serialize_entry(&variables.name(*real), value)?;
            }
            object.serialize_entry(&variables.name(id), &variables.domain(id).label(state))?;
        }
        values.try_for_each(|(real, value)| object.serialize_entry(&variables.name(*real), value))?;
        object.end()
    }
}

struct Ranked<'a>(&'a Variables, &'a Assignment);

impl Serialize for Ranked<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        assignment(&mut object, self.0, self.1)?;
        object.end()
    }
}

struct JointRow<'a>(&'a Variables, Vec<(VarId, u32)>, f64);

impl Serialize for JointRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("states", &named(self.0, &self.1))?;
        object.serialize_entry("probability", &self.2)?;
        object.end()
    }
}

struct Ending(Convergence);

impl Serialize for Ending {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("converged", &self.0.converged)?;
        object.serialize_entry("sweeps", &self.0.sweeps)?;
        object.serialize_entry("change", &self.0.change)?;
        object.end()
    }
}

fn explanation<M: SerializeMap>(object: &mut M, value: &Explanation) -> Result<(), M::Error> {
    object.serialize_entry("discrete_variables", &value.discrete_variables)?;
    object.serialize_entry("real_variables", &value.real_variables)?;
    object.serialize_entry("factors", &value.factors)?;
    object.serialize_entry("free_variables", &value.free_variables)?;
    object.serialize_entry("components", &value.components)?;
    object.serialize_entry("width", &value.width)?;
    object.serialize_entry("operations", &value.operations)?;
    let memory = [("partition", value.partition_memory.0), ("marginals", value.marginals_memory.0)];
    object.serialize_entry("memory_bytes", &Object(memory))?;
    if let Some(reals) = &value.reals {
        object.serialize_entry("forest", &reals.forest)?;
        object.serialize_entry("diameter", &reals.diameter)?;
        object.serialize_entry("tractable", &reals.tractable)?;
    }
    object.serialize_entry("map_case", &value.map_case.map(Method::name))?;
    object.serialize_entry("notes", &value.notes)?;
    object.serialize_entry("obstacle", &value.obstacle)
}

/// Pairs of keys and values, written in order as they are made.
pub struct Object<Pairs>(pub Pairs);

impl<Key: Serialize, Value: Serialize, Pairs: IntoIterator<Item = (Key, Value)> + Clone> Serialize
    for Object<Pairs>
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

struct Posterior<'a> {
    domain: &'a Domain,
    marginal: &'a Marginal,
    std_error: Option<f64>,
    accuracy: Option<Accuracy>,
    points: Option<&'a [[f64; 3]]>,
}

impl Serialize for Posterior<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.marginal {
            Marginal::Discrete(values) => serializer
                .collect_map((0..).map(|state| self.domain.label(state)).take(values.len()).zip(values)),
            Marginal::Real { mean, variance, quantiles, .. } => {
                let mut object = serializer.serialize_map(None)?;
                object.serialize_entry("mean", mean)?;
                object.serialize_entry("variance", variance)?;
                let by_level = quantiles.map(|quantiles| Object(QUANTILE_LEVELS.into_iter().zip(quantiles)));
                object.serialize_entry("quantiles", &by_level)?;
                optional(&mut object, "std_error", self.std_error)?;
                if let Some(Accuracy { guarantee, effective_sample_size, r_hat, .. }) = self.accuracy {
                    object.serialize_entry("guarantee", guarantee.name())?;
                    optional(&mut object, "effective_sample_size", effective_sample_size)?;
                    optional(&mut object, "r_hat", r_hat)?;
                }
                let row = |&point: &[f64; 3]| Object(points::COLUMNS.into_iter().zip(point));
                optional(
                    &mut object,
                    "points",
                    self.points.map(|points| points.iter().map(row).collect::<Vec<_>>()),
                )?;
                object.end()
            }
        }
    }
}

struct Trust(Diagnostics);

impl Serialize for Trust {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("estimator", self.0.estimator)?;
        object.serialize_entry("replicates", &self.0.replicates)?;
        object.serialize_entry("effective_sample_size", &self.0.effective_sample_size)?;
        optional(&mut object, "r_hat", self.0.r_hat)?;
        object.end()
    }
}

struct Expectation<'a>(&'a QueryResult);

impl Serialize for Expectation<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("query", &self.0.query)?;
        object.serialize_entry("value", &self.0.value)?;
        optional(&mut object, "rational", self.0.rational.as_ref().map(ToString::to_string))?;
        optional(&mut object, "std_error", self.0.std_error)?;
        object.end()
    }
}
