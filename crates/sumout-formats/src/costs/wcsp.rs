//! The wcsp format: a header, the sizes of the domains, and each table as a default cost and its exceptions.

use sumout_model::{Model, Result, VarId, Variables};

use super::network::Network;
use super::objective::Objective;
use super::{interval_variable, not_a_table};
use crate::tokens::Tokens;

pub(crate) fn model(text: &str) -> Result<Model> {
    let mut tokens = Tokens::new(text);
    // The problem's name may hold a `#`.
    tokens.cursor.skip_while(|byte| !byte.is_ascii_whitespace());
    tokens.accept(0);
    let count = tokens.integer("the number of variables, after the problem's name")?;
    tokens.integer("the size of the largest domain")?;
    let functions = tokens.integer("the number of cost functions")?;
    let start = tokens.cursor;
    let objective = match tokens.word() {
        bound if bound.parse::<u128>().is_ok() => {
            Objective::new(bound, false).map_err(|error| start.locate(error))?
        }
        _ => return Err(start.expected("the bound on the total cost, a whole number")),
    };
    let network = Network::new(variables(&mut tokens, count)?, objective);
    let mut reader = Reader { tokens, network, shared: Vec::new(), scope: Vec::new() };
    for function in 0..functions {
        let start = reader.tokens.cursor;
        reader.function(function, functions).map_err(|error| start.locate(error))?;
    }
    match reader.tokens.cursor.peek() {
        None => reader.network.finish(),
        Some(_) => {
            Err(reader.tokens.cursor.expected(format!("the end of file after {functions} cost functions")))
        }
    }
}

fn variables(tokens: &mut Tokens<'_>, count: u32) -> Result<Variables> {
    let mut ahead = Tokens { cursor: tokens.cursor };
    for variable in 0..count {
        let start = ahead.cursor;
        match ahead.word() {
            "" => break,
            size if size.starts_with('-') => return Err(interval_variable(start, &variable.to_string())),
            _ => {}
        }
    }
    tokens.variables(count)
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    network: Network,
    /// The tables that were declared as shared, with their default costs.
    shared: Vec<(usize, f64)>,
    scope: Vec<VarId>,
}

impl Reader<'_> {
    /// A negative arity declares a shared table, and a negative number of tuples refers to one.
    fn function(&mut self, function: u32, count: u32) -> Result<()> {
        let is_shared = self.tokens.minus();
        self.scope.clear();
        for _ in 0..self.tokens.integer(format_args!("the arity of cost function {function} (of {count})"))? {
            self.scope
                .push(VarId(self.tokens.integer(format_args!("a variable of cost function {function}"))?));
        }
        let mut ahead = Tokens { cursor: self.tokens.cursor };
        if ahead.word() == "-1" {
            return Err(not_a_table(ahead.cursor, ahead.word()));
        }
        let default = self.cost()?;
        let is_copy = self.tokens.minus();
        let start = self.tokens.cursor;
        let tuples = self.tokens.integer(format_args!("the number of tuples of cost function {function}"))?;
        let table = if is_copy {
            let known = self.shared.len();
            let Some(&(table, own_default)) = self.shared.get((tuples as usize).wrapping_sub(1)) else {
                return Err(
                    start.error(format!("there is no shared table {tuples}: {known} are declared so far"))
                );
            };
            if default != own_default {
                return Err(
                    start.error(format!("the default cost differs from that of shared table {tuples}"))
                );
            }
            self.network.add_shared(&self.scope, table)?;
            table
        } else {
            let table = self.network.add_default(&self.scope, default)?;
            (0..tuples).try_for_each(|_| self.tuple(table, function, tuples))?;
            table
        };
        self.shared.extend(is_shared.then_some((table, default)));
        Ok(())
    }

    #[inline]
    fn tuple(&mut self, table: usize, function: u32, tuples: u32) -> Result<()> {
        let mut cell = 0;
        for &variable in &self.scope {
            let (start, states) = (self.tokens.cursor, self.network.states(variable));
            let state = self
                .tokens
                .integer(format_args!("a state, in the {tuples} tuples of cost function {function}"))?;
            if state >= states {
                return Err(start.expected(format!(
                    "a state of variable {}, from 0 to {}",
                    variable.0,
                    states - 1
                )));
            }
            cell = cell * states as usize + state as usize;
        }
        let cost = self.cost()?;
        self.network.list(table, cell, cost);
        Ok(())
    }

    #[inline]
    fn cost(&mut self) -> Result<f64> {
        let start = self.tokens.cursor;
        match self.tokens.word() {
            word if word.starts_with('-') => Err(start.expected("a cost of zero or more")),
            word => self.network.objective.cost(word).map_err(|error| start.locate(error)),
        }
    }
}
