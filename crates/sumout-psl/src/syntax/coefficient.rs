//! The coefficients of arithmetic rules, which may depend on the sizes of sums.

/// A step of a stack machine.
#[derive(Clone, Debug, PartialEq)]
enum Step {
    Number(f64),
    /// `|V|`
    Size(String),
    Apply(Operator),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Add,
    Multiply,
    Divide,
    Min,
    Max,
}

impl Operator {
    /// A result that is not finite, as after a division by zero, is NaN and stays so.
    fn apply(self, left: f64, right: f64) -> f64 {
        let value = match self {
            Self::Add => left + right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
        };
        if value.is_finite() && !left.is_nan() && !right.is_nan() { value } else { f64::NAN }
    }
}

/// An expression in postfix order, with its constant parts folded.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Coefficient(Vec<Step>);

impl Coefficient {
    pub(super) fn number(value: f64) -> Self {
        Self(vec![Step::Number(value)])
    }

    pub(super) fn size(variable: String) -> Self {
        Self(vec![Step::Size(variable)])
    }

    pub(super) fn apply(&mut self, operator: Operator, right: Self) {
        match (&mut self.0[..], &right.0[..]) {
            ([Step::Number(left)], [Step::Number(right)]) => *left = operator.apply(*left, *right),
            _ => self.0.extend(right.0.into_iter().chain([Step::Apply(operator)])),
        }
    }

    pub(super) fn negate(&mut self) {
        self.apply(Operator::Multiply, Self::number(-1.0));
    }

    /// The variables whose `|V|` it takes.
    pub(crate) fn sizes(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|step| if let Step::Size(variable) = step { Some(&**variable) } else { None })
    }

    /// The value, given each `|V|`. It is NaN after a division by zero or an overflow.
    pub(crate) fn value(&self, size: impl Fn(&str) -> f64) -> f64 {
        let mut stack = smallvec::SmallVec::<[f64; 8]>::new();
        for step in &self.0 {
            let value = match step {
                Step::Number(value) => *value,
                Step::Size(variable) => size(variable),
                Step::Apply(operator) => {
                    let (right, left) = (stack.pop(), stack.pop());
                    operator.apply(left.unwrap_or(f64::NAN), right.unwrap_or(f64::NAN))
                }
            };
            stack.push(value);
        }
        stack[0]
    }
}
