//! A model as bytes, with nothing lost: what Python pickles. Every later release reads every version.
//!
//! A snapshot is `sumout`, a version of two bytes, a body, and the CRC-32 of all that. The body is in the Borsh
//! encoding, of the types that are named here. An enumeration is a tag with some numbers, and a fraction is its
//! text. The tags and the types of a version never change: a new field or tag needs a new version, with its own reader.

use std::io;

use borsh::{BorshDeserialize, BorshSerialize};
use dashu_int::{IBig, UBig};
use sumout_model::{
    CostScale, Domain, Encoding, Error, ExprId, Form, Forms, Model, Node, Query, Rational, Relation, Result,
    Rule, RuleKind, Tables, VarId, Variables,
};

const MAGIC: &[u8] = b"sumout";
const VERSION: u16 = 1;

/// A tag, a number of states, and labels or bounds. An empty bound is infinite.
type StoredDomain = (u8, u32, Vec<String>);
/// Whether the entries are weights, and the scale of costs.
type StoredEncoding = (bool, Option<(bool, f64, f64)>);
/// A tag, its numbers and then its operands, and a fraction.
type StoredNode = (u8, Vec<u32>, Option<String>);
/// A label, a tag and a parameter.
type StoredRule = (String, u8, u32);

const RELATIONS: [Relation; 3] = [Relation::Less, Relation::AtMost, Relation::Equal];

/// The bytes from which [`restore`] makes the same model: with equal bits, and with the same ids.
pub fn snapshot(model: &Model) -> Result<Vec<u8>> {
    let mut out = Writer([MAGIC, &VERSION.to_le_bytes()].concat());
    out.model(model).map_err(|error| Error::invalid(format!("cannot store the model: {error}")))?;
    let sum = checksum(&out.0);
    out.0.extend(sum);
    Ok(out.0)
}

/// The model of a [`snapshot`] of this release, or of an earlier one.
pub fn restore(bytes: &[u8]) -> Result<Model> {
    let Some((&version, _)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) else {
        return Err(Error::invalid("these bytes are not a stored model of sumout"));
    };
    let version = u16::from_le_bytes(version);
    if version != VERSION {
        return Err(Error::invalid(format!(
            "the model was stored in version {version}, and this release reads up to version {VERSION}; upgrade sumout"
        )));
    }
    let whole = bytes.split_last_chunk().filter(|(rest, sum)| checksum(rest) == **sum);
    let body = whole.and_then(|(rest, _)| rest.get(MAGIC.len() + 2..));
    Reader(body.ok_or_else(|| damaged("its checksum differs"))?).model()
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_le_bytes()
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the stored model is damaged: {cause}"))
}

struct Writer(Vec<u8>);

impl Writer {
    fn put(&mut self, value: impl BorshSerialize) -> io::Result<()> {
        value.serialize(&mut self.0)
    }

    /// As Borsh writes a list.
    fn list<T>(
        &mut self,
        mut items: impl ExactSizeIterator<Item = T>,
        mut put: impl FnMut(&mut Self, T) -> io::Result<()>,
    ) -> io::Result<()> {
        self.put(u32::try_from(items.len()).map_err(io::Error::other)?)?;
        items.try_for_each(|item| put(self, item))
    }

    fn scope(&mut self, scope: &[VarId]) -> io::Result<()> {
        self.list(scope.iter(), |out, variable| out.put(variable.0))
    }

    fn model(&mut self, model: &Model) -> io::Result<()> {
        let Model {
            variables,
            tables,
            expressions,
            constraints,
            weights,
            rules,
            queries,
            parameters,
            definitions,
        } = model;
        let number = |id: &ExprId| id.index() as u32;
        self.variables(variables)?;
        self.list(parameters.iter(), |out, (name, value)| out.put((&**name, value.to_string())))?;
        let costs = match tables.encoding() {
            Encoding::Costs(CostScale { maximise, resolution, least_log }) => {
                Some((maximise, resolution, least_log))
            }
            Encoding::Weights | Encoding::Logs => None,
        };
        self.put((tables.encoding() == Encoding::Weights, costs))?;
        self.list(tables.iter(), |out, table| out.scope(table.scope).and_then(|()| out.put(table.values)))?;
        self.list(expressions.ids(), |out, id| {
            let (tag, mut numbers, fraction) = stored_node(expressions.node(id));
            numbers.extend(expressions.operands(id).iter().map(number));
            out.put((tag, numbers, fraction))
        })?;
        self.list(constraints.iter(), |out, id| out.put(number(id)))?;
        self.list(weights.iter(), |out, id| out.put(number(id)))?;
        self.list(queries.iter(), |out, query| out.put((&query.label, number(&query.expression))))?;
        self.list(definitions.iter(), |out, (name, id)| out.put((&**name, number(id))))?;
        self.list(rules.iter(), |out, Rule { label, kind, forms }| {
            let (tag, parameter) = match *kind {
                RuleKind::Soft { parameter, squared } => (u8::from(squared), parameter),
                RuleKind::AtMost => (2, 0),
                RuleKind::Equal => (3, 0),
            };
            out.put((label, tag, parameter))?;
            out.list(forms.iter(), |out, Form { reals, coefficients, constant }| {
                out.put(constant)?;
                out.list(reals.iter().zip(coefficients), |out, (real, scale)| out.put((real.0, scale)))
            })
        })
    }

    /// The states of those that are named by index, and then the others. One with the domain of the last has none.
    fn variables(&mut self, variables: &Variables) -> io::Result<()> {
        let is_numbered = |&id: &VarId| {
            matches!(variables.domain(id), Domain::Indexed(_)) && variables.name(id) == id.0.to_string()
        };
        let numbered = variables.ids().take_while(is_numbered).count();
        self.list(variables.ids().take(numbered), |out, id| out.put(variables.states(id).unwrap_or(0)))?;
        let mut last = None;
        self.list(variables.ids().skip(numbered), |out, id| {
            let domain = variables.domain(id);
            out.put((
                &*variables.name(id),
                (last.replace(domain) != Some(domain)).then(|| stored_domain(domain)),
            ))
        })
    }
}

fn stored_domain(domain: &Domain) -> StoredDomain {
    let bound = |end: &Option<Rational>| end.as_ref().map(ToString::to_string).unwrap_or_default();
    match domain {
        Domain::Bool => (0, 0, Vec::new()),
        Domain::Indexed(states) => (1, *states, Vec::new()),
        Domain::Labelled(labels) => (2, 0, labels.iter().map(ToString::to_string).collect()),
        Domain::Real(range) => (3, 0, vec![bound(&range.lower), bound(&range.upper)]),
    }
}

/// Without its operands.
fn stored_node(node: Node<'_>) -> StoredNode {
    let (tag, numbers) = match node {
        Node::Number(value) => return (0, Vec::new(), Some(value.to_string())),
        Node::Truth(value) => (1, vec![value.into()]),
        Node::Is(variable, state) => (2, vec![variable.0, state]),
        Node::Real(variable) => (3, vec![variable.0]),
        Node::Parameter(index) => (4, vec![index]),
        Node::Not(_) => (5, vec![]),
        Node::And(_) => (6, vec![]),
        Node::Or(_) => (7, vec![]),
        Node::Iff(..) => (8, vec![]),
        Node::Sum(_) => (9, vec![]),
        Node::Product(_) => (10, vec![]),
        Node::Exp(_) => (11, vec![]),
        Node::Ite(..) => (12, vec![]),
        Node::Power(_, exponent) => (13, vec![exponent.cast_unsigned()]),
        Node::Compare(Relation::Less, ..) => (14, vec![]),
        Node::Compare(Relation::AtMost, ..) => (15, vec![]),
        Node::Compare(Relation::Equal, ..) => (16, vec![]),
    };
    (tag, numbers, None)
}

/// Checks all that it reads, since engines trust a model.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn take<T: BorshDeserialize>(&mut self) -> Result<T> {
        T::deserialize(&mut self.0).map_err(damaged)
    }

    fn each<T: BorshDeserialize>(&mut self, mut visit: impl FnMut(&mut Self, T) -> Result<()>) -> Result<()> {
        (0..self.take::<u32>()?).try_for_each(|_| self.take().and_then(|item| visit(self, item)))
    }

    fn model(mut self) -> Result<Model> {
        let mut model = Model::new(self.variables()?);
        self.each(|_, (name, value): (String, String)| {
            fraction(&value).map(|value| _ = model.parameters.insert(name.into(), value))
        })?;
        model.tables = Tables::with_encoding(match self.take::<StoredEncoding>()? {
            (true, _) => Encoding::Weights,
            (_, None) => Encoding::Logs,
            (_, Some((maximise, resolution, least_log)))
                if resolution.is_normal() && resolution > 0.0 && least_log < f64::INFINITY =>
            {
                Encoding::Costs(CostScale { maximise, resolution, least_log })
            }
            _ => return Err(damaged("the scale of its costs is malformed")),
        });
        self.each(|_, (scope, values): (Vec<u32>, Vec<f64>)| {
            model.add_table(&scope.into_iter().map(VarId).collect::<Vec<_>>(), &values).map(drop)
        })?;
        let mut ids = Vec::new();
        self.each(|_, node| restored_node(&mut model, &ids, node).map(|id| ids.push(id)))?;
        self.each(|_, number| model.require(expression(&ids, number)?))?;
        self.each(|_, number| model.add_weight(expression(&ids, number)?))?;
        self.each(|_, (label, number)| {
            expression(&ids, number).map(|expression| model.queries.push(Query { label, expression }))
        })?;
        self.each(|_, (name, number): (String, u32)| {
            expression(&ids, number).map(|id| _ = model.definitions.insert(name.into(), id))
        })?;
        self.each(|reader, rule| reader.rule(&model, rule).map(|rule| model.rules.push(rule)))?;
        if self.0.is_empty() { Ok(model) } else { Err(damaged("it goes on past its end")) }
    }

    fn variables(&mut self) -> Result<Variables> {
        let (mut variables, mut last) = (Variables::numbered(self.take::<Vec<u32>>()?)?, Domain::Bool);
        self.each(|_, (name, domain): (String, Option<StoredDomain>)| {
            let bound = |end: &str| (!end.is_empty()).then(|| fraction(end)).transpose();
            last = match domain.as_ref().map(|(tag, states, texts)| (tag, *states, &texts[..])) {
                None => last.clone(),
                Some((0, ..)) => Domain::Bool,
                Some((1, states, _)) => Domain::Indexed(states),
                Some((2, _, labels)) => Domain::labelled(labels.iter().map(String::as_str))?,
                Some((3, _, [lower, upper])) => Domain::real(bound(lower)?, bound(upper)?),
                Some(_) => return Err(damaged("a domain is of no known kind")),
            };
            variables.add(&name, last.clone()).map(drop)
        })?;
        Ok(variables)
    }

    fn rule(&mut self, model: &Model, (label, tag, parameter): StoredRule) -> Result<Rule> {
        let kind = match tag {
            0 | 1 if (parameter as usize) < model.parameters.len() => {
                RuleKind::Soft { parameter, squared: tag == 1 }
            }
            2 => RuleKind::AtMost,
            3 => RuleKind::Equal,
            _ => return Err(damaged("a rule is of no known kind")),
        };
        let (mut forms, mut terms) = (Forms::default(), Vec::new());
        self.each(|reader, constant: f64| {
            terms.clear();
            reader.each(|_, (real, scale): (u32, f64)| {
                terms.push((VarId(real), scale));
                Ok(())
            })?;
            let is_sound = |&(real, scale): &(VarId, f64)| is_real(model, real.0) && scale.is_finite();
            if !(constant.is_finite() && terms.iter().all(is_sound) && terms.is_sorted_by(|a, b| a.0 < b.0)) {
                return Err(damaged("a ground rule is malformed"));
            }
            forms.push(&terms, constant);
            Ok(())
        })?;
        Ok(Rule { label, kind, forms })
    }
}

fn is_real(model: &Model, variable: u32) -> bool {
    (variable as usize) < model.variables.len() && model.variables.is_real(VarId(variable))
}

fn expression(ids: &[ExprId], number: u32) -> Result<ExprId> {
    ids.get(number as usize).copied().ok_or_else(|| damaged("an expression is missing"))
}

/// Of any size, unlike the numbers of a file.
fn fraction(text: &str) -> Result<Rational> {
    let (top, bottom) = text.split_once('/').unwrap_or((text, "1"));
    match (top.parse::<IBig>(), bottom.parse::<UBig>()) {
        (Ok(top), Ok(bottom)) if !bottom.is_zero() => Ok(Rational::from_parts(top, bottom)),
        _ => Err(damaged("a number is malformed")),
    }
}

fn restored_node(model: &mut Model, ids: &[ExprId], (tag, numbers, text): StoredNode) -> Result<ExprId> {
    let own = match tag {
        0..=4 => numbers.len(),
        _ => usize::from(tag == 13).min(numbers.len()),
    };
    let operands =
        numbers[own..].iter().map(|&number| expression(ids, number)).collect::<Result<Vec<_>>>()?;
    let value = text.as_deref().map(fraction).transpose()?;
    let has_state = |variable: u32, state| {
        (variable as usize) < model.variables.len() && Some(state) < model.variables.states(VarId(variable))
    };
    let node = match (tag, &numbers[..own], &operands[..], &value) {
        (0, _, _, Some(value)) => Node::Number(value),
        (1, &[value], ..) => Node::Truth(value != 0),
        (2, &[variable, state], ..) if has_state(variable, state) => Node::Is(VarId(variable), state),
        (3, &[variable], ..) if is_real(model, variable) => Node::Real(VarId(variable)),
        (4, &[index], ..) if (index as usize) < model.parameters.len() => Node::Parameter(index),
        (5, _, &[formula], _) => Node::Not(formula),
        (6, _, formulas, _) => Node::And(formulas),
        (7, _, formulas, _) => Node::Or(formulas),
        (8, _, &[left, right], _) => Node::Iff(left, right),
        (9, _, terms, _) => Node::Sum(terms),
        (10, _, terms, _) => Node::Product(terms),
        (11, _, &[term], _) => Node::Exp(term),
        (12, _, &[condition, then, otherwise], _) => Node::Ite(condition, then, otherwise),
        (13, &[exponent], &[base], _) => Node::Power(base, exponent.cast_signed()),
        (14..=16, _, &[left, right], _) => Node::Compare(RELATIONS[usize::from(tag - 14)], left, right),
        _ => return Err(damaged("an expression is malformed")),
    };
    model.expressions.add(node)
}
