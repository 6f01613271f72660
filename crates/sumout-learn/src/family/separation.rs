//! Writes the log of a weight as a sum of coefficients, which have only parameters, times statistics, which have none.
//!
//! `exp(a * x + b * x^2)` is the plain case, but `normal(x, mean, sd)` and `if f then p else 1 - p` separate too.
//! A sum that has both parameters and variables, such as `1 + a * x`, does not.

use sumout_model::{ExprId, Expressions, Node, Result};

/// The most steps that one weight may take, beside a few for each expression of the model. Multiplying out
/// can take exponentially many.
const MAX_STEPS: usize = 1 << 16;

/// What is below an expression.
#[derive(Clone, Copy, Default)]
pub(crate) struct Contents {
    pub parameters: bool,
    pub variables: bool,
    reals: bool,
}

impl Contents {
    /// Of every expression.
    pub fn all(store: &Expressions) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::with_capacity(store.len());
        for id in store.ids() {
            let own = Self {
                parameters: matches!(store.node(id), Node::Parameter(_)),
                variables: matches!(store.node(id), Node::Is(..) | Node::Real(_)),
                reals: matches!(store.node(id), Node::Real(_)),
            };
            let below = store.operands(id).iter().map(|operand| all[operand.index()]);
            all.push(below.fold(own, |a, b| Self {
                parameters: a.parameters || b.parameters,
                variables: a.variables || b.variables,
                reals: a.reals || b.reals,
            }));
        }
        all
    }
}

/// A function of the parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Coefficient {
    /// Of some sorted terms; 1 if there are none.
    Product(Vec<ExprId>),
    /// Of a term, which must be positive.
    Log(ExprId),
}

/// The product of some terms of the parameters and of some terms of the variables, where some conditions hold.
#[derive(Clone, Default)]
struct Monomial {
    coefficients: Vec<ExprId>,
    factors: Vec<ExprId>,
    conditions: Vec<ExprId>,
}

impl Monomial {
    fn times(&self, other: &Self) -> Self {
        Self {
            coefficients: [&self.coefficients[..], &other.coefficients].concat(),
            factors: [&self.factors[..], &other.factors].concat(),
            conditions: [&self.conditions[..], &other.conditions].concat(),
        }
    }
}

/// The parts of one weight.
#[derive(Default)]
pub(crate) struct Separated {
    /// Multiplicands with no parameter.
    pub fixed: Vec<ExprId>,
    /// The log of the rest.
    pub summands: Vec<(Coefficient, ExprId)>,
}

pub(crate) struct Separator<'a> {
    store: &'a mut Expressions,
    /// Of the expressions that the weights are made of.
    contents: &'a [Contents],
    steps: usize,
    parts: Separated,
}

impl<'a> Separator<'a> {
    /// `None` if the weight does not separate.
    pub fn weight(
        store: &'a mut Expressions,
        contents: &'a [Contents],
        weight: ExprId,
    ) -> Result<Option<Separated>> {
        let steps = MAX_STEPS + 8 * contents.len();
        let mut separator = Self { store, contents, steps, parts: Separated::default() };
        Ok(separator.log(weight, 1, &[])?.then_some(separator.parts))
    }

    /// Takes apart a term to a power, where some conditions hold. Returns whether it could.
    fn log(&mut self, term: ExprId, power: i32, conditions: &[ExprId]) -> Result<bool> {
        let (contents, operands) = (self.contents[term.index()], self.store.operands(term).to_vec());
        if !self.spend(1 + conditions.len()) {
            return Ok(false);
        }
        let outer = Monomial { conditions: conditions.to_vec(), ..Monomial::default() };
        let is_exp = |id: &ExprId| matches!(self.store.node(*id), Node::Exp(_));
        match self.store.node(term) {
            _ if !contents.parameters => {
                let raised = if power == 1 { term } else { self.store.add(Node::Power(term, power))? };
                let guarded = self.guarded(raised, conditions, 1)?;
                self.parts.fixed.push(guarded);
            }
            Node::Exp(exponent) => {
                let Some(monomials) = self.monomials(exponent)? else { return Ok(false) };
                for monomial in monomials {
                    let mut own = monomial.times(&outer);
                    own.coefficients.sort_unstable();
                    self.add(&Coefficient::Product(own.coefficients.clone()), own, power)?;
                }
            }
            Node::Product(_) if contents.variables || operands.iter().any(is_exp) => {
                for factor in operands {
                    if !self.log(factor, power, conditions)? {
                        return Ok(false);
                    }
                }
            }
            Node::Power(base, exponent) if contents.variables || is_exp(&base) => {
                return power
                    .checked_mul(exponent)
                    .map_or(Ok(false), |power| self.log(base, power, conditions));
            }
            _ if !contents.variables => self.add(&Coefficient::Log(term), outer, power)?,
            Node::Ite(condition, then, otherwise) if !self.contents[condition.index()].parameters => {
                let denied = self.store.add(Node::Not(condition))?;
                return Ok(self.log(then, power, &[conditions, &[condition]].concat())?
                    && self.log(otherwise, power, &[conditions, &[denied]].concat())?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A term as a sum of monomials.
    fn monomials(&mut self, term: ExprId) -> Result<Option<Vec<Monomial>>> {
        let (contents, operands) = (self.contents[term.index()], self.store.operands(term).to_vec());
        let one = Monomial::default();
        let factor = vec![Monomial { factors: vec![term], ..one.clone() }];
        if !contents.parameters {
            let is_zero = self.store.as_number(term).is_some_and(|number| number.is_zero());
            return Ok(Some(if is_zero { Vec::new() } else { factor }));
        }
        if !self.spend(1) {
            return Ok(None);
        }
        let parts: Vec<_> = match self.store.node(term) {
            Node::Sum(_) | Node::Product(_) | Node::Power(_, 1) => operands,
            _ if !contents.variables => return Ok(Some(vec![Monomial { coefficients: vec![term], ..one }])),
            Node::Ite(..) => operands[1..].to_vec(),
            _ => operands,
        };
        let parts = parts.into_iter().map(|part| self.monomials(part)).collect::<Result<Option<Vec<_>>>>()?;
        let Some(parts) = parts else { return Ok(None) };
        Ok(match self.store.node(term) {
            Node::Sum(_) => Some(parts.concat()),
            Node::Product(_) => self.product(parts.iter()),
            Node::Power(_, times @ 0..) => self.product(std::iter::repeat_n(&parts[0], times as usize)),
            Node::Power(_, times) => match &parts[0][..] {
                [only] if only.conditions.is_empty() => Some(vec![self.sides(
                    [only],
                    |store, side| store.add(Node::Power(side, times)),
                    false,
                )?]),
                _ => None,
            },
            Node::Exp(_) => {
                let is_apart = |own: &Monomial| own.coefficients.is_empty() || !self.has_variables(own);
                match parts[0].iter().all(is_apart) {
                    true => {
                        Some(vec![self.sides(&parts[0], |store, side| store.add(Node::Exp(side)), true)?])
                    }
                    false => None,
                }
            }
            Node::Ite(condition, ..) => {
                let denied = self.store.add(Node::Not(condition))?;
                let (mut all, is_fixed) = (Vec::new(), !self.contents[condition.index()].parameters);
                for (holds, branch) in [condition, denied].into_iter().zip(&parts) {
                    let guard = match is_fixed {
                        true => Monomial { conditions: vec![holds], ..one.clone() },
                        false => {
                            let unit = self.store.number(1);
                            Monomial { coefficients: vec![self.guarded(unit, &[holds], 0)?], ..one.clone() }
                        }
                    };
                    all.extend(branch.iter().map(|own| own.times(&guard)));
                }
                Some(all)
            }
            _ => None,
        })
    }

    fn has_variables(&self, monomial: &Monomial) -> bool {
        let is_constant = |id: &ExprId| self.contents.get(id.index()).is_some_and(|own| !own.variables);
        !monomial.conditions.is_empty() || !monomial.factors.iter().all(is_constant)
    }

    /// The product of a function of each side of some monomials. If they `are_apart`, each is all on one side.
    fn sides<'m>(
        &mut self,
        monomials: impl IntoIterator<Item = &'m Monomial>,
        function: impl Fn(&mut Expressions, ExprId) -> Result<ExprId>,
        are_apart: bool,
    ) -> Result<Monomial> {
        let mut result = Monomial::default();
        for own in monomials {
            let (left, right) = match are_apart && !own.coefficients.is_empty() {
                true => ([&own.coefficients[..], &own.factors].concat(), Vec::new()),
                false => (own.coefficients.clone(), own.factors.clone()),
            };
            for (side, terms) in [(&mut result.coefficients, left), (&mut result.factors, right)] {
                if !terms.is_empty() {
                    let whole = self.store.add(Node::Product(&terms))?;
                    let whole = self.guarded(whole, &own.conditions, 0)?;
                    side.push(function(self.store, whole)?);
                }
            }
        }
        Ok(result)
    }

    fn product<'m>(&mut self, mut factors: impl Iterator<Item = &'m Vec<Monomial>>) -> Option<Vec<Monomial>> {
        factors.try_fold(vec![Monomial::default()], |all, next| {
            let length = all.first().map_or(0, |own| own.coefficients.len() + own.factors.len());
            self.spend((all.len() * next.len()).max(1) * (1 + length / 8))
                .then(|| all.iter().flat_map(|a| next.iter().map(|b| a.times(b))).collect())
        })
    }

    /// Files a multiple of a monomial's statistic. A sum over discrete variables is filed addend by addend, so that
    /// each fits in a small table.
    fn add(&mut self, coefficient: &Coefficient, mut monomial: Monomial, multiple: i32) -> Result<()> {
        let contents = |id: &ExprId| self.contents.get(id.index()).copied();
        let mut varying = monomial
            .factors
            .iter()
            .enumerate()
            .filter(|(_, id)| contents(id).is_none_or(|own| own.variables));
        if let (Some((at, &only)), None) = (varying.next(), varying.next())
            && contents(&only).is_some_and(|own| !own.reals)
            && matches!(self.store.node(only), Node::Sum(_) | Node::Product(_))
            && self.spend(self.store.operands(only).len())
        {
            let operands = self.store.operands(only).to_vec();
            if matches!(self.store.node(only), Node::Product(_)) {
                monomial.factors.splice(at..=at, operands);
                return self.add(coefficient, monomial, multiple);
            }
            return operands.into_iter().try_for_each(|addend| {
                monomial.factors[at] = addend;
                self.add(coefficient, monomial.clone(), multiple)
            });
        }
        monomial.factors.extend((multiple != 1).then(|| self.store.number(multiple)));
        let product = self.store.add(Node::Product(&monomial.factors))?;
        let statistic = self.guarded(product, &monomial.conditions, 0)?;
        self.parts.summands.push((coefficient.clone(), statistic));
        Ok(())
    }

    /// A term where all conditions hold, and a number elsewhere.
    fn guarded(&mut self, term: ExprId, conditions: &[ExprId], elsewhere: i32) -> Result<ExprId> {
        if conditions.is_empty() {
            return Ok(term);
        }
        let (condition, elsewhere) = (self.store.add(Node::And(conditions))?, self.store.number(elsewhere));
        self.store.add(Node::Ite(condition, term, elsewhere))
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_sub(steps);
        self.steps > 0
    }
}
