//! The model language, which `docs/language.md` describes.

mod grammar;
mod meaning;
mod statements;
mod tokens;
mod writer;

use sumout_model::{ExprId, Model, Result, Sort};

use self::grammar::Parser;
use self::meaning::Meaning;
use self::tokens::Kind;
pub use self::writer::format_expression;
pub(crate) use self::writer::write;
use crate::source::Source;

pub(crate) fn model(text: &str) -> Result<Model> {
    let mut model = Model::default();
    Parser::new(Meaning::new(Source { text, is_file: true }, &mut model))?.statements()?;
    Ok(model)
}

/// Stores a formula over the variables, parameters and definitions of any model. It is not added to the
/// model's constraints or queries.
///
/// ```
/// use sumout_formats::{Format, parse_formula, parse_model};
///
/// let mut model = parse_model("enum Smoker in {yes, no}\nreal age", Format::Language)?;
/// let given = parse_formula(&mut model, "Smoker == yes and age > 40")?;
/// model.require(given)?;
/// assert!(parse_formula(&mut model, "Smoker == maybe").is_err());
/// # Ok::<(), sumout_model::Error>(())
/// ```
pub fn parse_formula(model: &mut Model, text: &str) -> Result<ExprId> {
    expression(model, text, Sort::Formula)
}

/// Stores a numeric term, as [`parse_formula`] does a formula.
pub fn parse_term(model: &mut Model, text: &str) -> Result<ExprId> {
    expression(model, text, Sort::Term)
}

fn expression(model: &mut Model, text: &str, sort: Sort) -> Result<ExprId> {
    let mut parser = Parser::new(Meaning::new(Source { text, is_file: false }, model))?;
    let operand = parser.expression()?;
    if parser.tokens.next.kind != Kind::End {
        return Err(parser.tokens.expected("an operator"));
    }
    parser.meaning.sorted(operand, sort)
}
