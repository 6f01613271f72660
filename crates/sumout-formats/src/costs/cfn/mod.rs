//! The cfn format: the problem, its variables and its functions, in a syntax that includes JSON. Fields come
//! in a fixed order, so their names may be left out.

mod tokens;

use rustc_hash::FxHashMap;
use sumout_model::{Domain, Error, Model, Result, VarId, Variables};

use self::tokens::{Tokens, is_number, unescaped};
use super::network::Network;
use super::objective::Objective;
use super::{interval_variable, not_a_table};
use crate::names::find_variable;
use crate::text::{Cursor, quoted};
use crate::tokens::{MAX_STATES, check_total_states};

pub(crate) fn model(text: &str) -> Result<Model> {
    let mut tokens = Tokens::new(text);
    tokens.open("`{`")?;
    let objective = objective(&mut tokens)?;
    let network = Network::new(variables(&mut tokens)?, objective);
    let mut reader =
        Reader { tokens, network, named: FxHashMap::default(), copies: Vec::new(), costs: Vec::new() };
    reader.tokens.tag("functions");
    reader.tokens.open("`functions`")?;
    while !reader.tokens.closes() {
        let start = reader.tokens.cursor;
        reader.function().map_err(|error| start.locate(error))?;
    }
    reader.tokens.close("the network")?;
    match reader.tokens.cursor.peek() {
        None => reader.finish(),
        Some(_) => Err(reader.tokens.cursor.expected("the end of file")),
    }
}

fn objective(tokens: &mut Tokens<'_>) -> Result<Objective> {
    const WANTED: &str = "`mustbe`: `<` or `>` and a bound, such as \"<10.00\"";
    tokens.tag("problem");
    tokens.open("`problem`")?;
    tokens.tag("name");
    if !tokens.tag("mustbe")
        && !tokens.cursor.rest().starts_with(b"<")
        && !tokens.cursor.rest().starts_with(b">")
    {
        tokens.word("the problem's name")?;
        tokens.tag("mustbe");
    }
    let start = tokens.cursor;
    let objective = match tokens.word(WANTED)?.split_at_checked(1) {
        Some((direction @ ("<" | ">"), bound)) if is_number(bound) => Objective::new(bound, direction == ">"),
        _ => Err(start.expected(WANTED)),
    };
    let objective = objective.map_err(|error| start.locate(error))?;
    tokens.close("`problem`").map(|()| objective)
}

/// A variable with no name is named by its index.
fn variables(tokens: &mut Tokens<'_>) -> Result<Variables> {
    tokens.tag("variables");
    tokens.open("`variables`")?;
    let (first, mut variables) = (tokens.cursor, Variables::default());
    while !tokens.closes() {
        let start = tokens.cursor;
        let is_named = tokens.at_key() || !(tokens.at_list() || is_number({ *tokens }.word("a variable")?));
        let name = if is_named { name(tokens, "a variable")? } else { variables.len().to_string() };
        let added = domain(tokens, &name).and_then(|domain| variables.add(&name, domain));
        added.map_err(|error| start.locate(error))?;
    }
    check_total_states(variables, first)
}

fn name(tokens: &mut Tokens<'_>, of: &str) -> Result<String> {
    let start = tokens.cursor;
    match tokens.word(format_args!("the name of {of}"))? {
        word if is_number(word) => Err(start.error(format!(
            "the name of {of} must not start as a number does, since numbers are positions; found {}",
            quoted(word)
        ))),
        word => Ok(unescaped(word).map_err(|error| start.locate(error))?.into_owned()),
    }
}

fn domain(tokens: &mut Tokens<'_>, variable: &str) -> Result<Domain> {
    let wanted = format!("the states of {}: a list, or a number from 1 to {MAX_STATES}", quoted(variable));
    if tokens.at_list() {
        tokens.open(wanted)?;
        let mut labels = Vec::new();
        while !tokens.closes() {
            labels.push(name(tokens, "a state")?);
        }
        return Domain::labelled(labels.iter().map(String::as_str));
    }
    let start = tokens.cursor;
    match tokens.word(&wanted)?.parse::<i64>() {
        Ok(..0) => Err(interval_variable(start, variable)),
        Ok(states) if (1..=i64::from(MAX_STATES)).contains(&states) => Ok(Domain::Indexed(states as u32)),
        _ => Err(start.expected(wanted)),
    }
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    network: Network,
    /// The table of each named function that has its own; `None` if several have the name.
    named: FxHashMap<&'a str, Option<usize>>,
    /// The functions that share the table of another, which may come later.
    copies: Vec<(Cursor<'a>, Vec<VarId>, &'a str)>,
    costs: Vec<f64>,
}

impl Reader<'_> {
    fn function(&mut self) -> Result<()> {
        let name = if self.tokens.at_list() { None } else { Some(self.tokens.word("a function")?) };
        self.tokens.open("a function, from its `{`")?;
        let scope = self.scope()?;
        let start = self.tokens.cursor;
        if self.tokens.tag("type") {
            return Err(not_a_table(start, self.tokens.word("the type of a function")?));
        }
        let is_cost = |word: &str| is_number(word) || word == "inf";
        let table = if self.tokens.tag("defaultcost") || { self.tokens }.next_word().is_some_and(is_cost) {
            Some(self.sparse(&scope)?)
        } else {
            let is_tagged = self.tokens.tag("costs");
            if self.tokens.at_list() {
                Some(self.dense(&scope)?)
            } else {
                let word = self.tokens.word("`costs`")?;
                if !is_tagged && self.tokens.at_list() {
                    return Err(not_a_table(start, word));
                }
                self.copies.push((start, scope, word));
                None
            }
        };
        if let Some((name, table)) = name.zip(table) {
            self.named.entry(name).and_modify(|twice| *twice = None).or_insert(Some(table));
        }
        self.tokens.close("the function, whose fields are `scope`, `defaultcost` and `costs` in that order")
    }

    fn scope(&mut self) -> Result<Vec<VarId>> {
        self.tokens.tag("scope");
        self.tokens.open("`scope`")?;
        let mut scope = Vec::new();
        while !self.tokens.closes() {
            let start = self.tokens.cursor;
            let word = self.tokens.word("a variable of the scope")?;
            let by_name = |_| find_variable(&self.network.variables, &unescaped(word)?);
            scope.push(word.parse().map(VarId).or_else(by_name).map_err(|error| start.locate(error))?);
        }
        Ok(scope)
    }

    fn dense(&mut self, scope: &[VarId]) -> Result<usize> {
        self.tokens.open("`costs`")?;
        self.costs.clear();
        while !self.tokens.closes() {
            let cost = self.cost()?;
            self.costs.push(cost);
        }
        self.network.add_dense(scope, &self.costs)
    }

    fn sparse(&mut self, scope: &[VarId]) -> Result<usize> {
        let default = self.cost()?;
        let table = self.network.add_default(scope, default)?;
        self.tokens.tag("costs");
        self.tokens.open("`costs`, a list of tuples with their costs")?;
        while !self.tokens.closes() {
            let mut cell = 0;
            for &variable in scope {
                cell = cell * self.network.states(variable) as usize + self.state(variable)? as usize;
            }
            let cost = self.cost()?;
            self.network.list(table, cell, cost);
        }
        Ok(table)
    }

    /// A state, by its position or its name.
    fn state(&mut self, variable: VarId) -> Result<u32> {
        let (start, variables) = (self.tokens.cursor, &self.network.variables);
        let (word, domain) = (self.tokens.word("a state of a tuple")?, variables.domain(variable));
        let state = word.parse().ok().or_else(|| domain.state_named(&unescaped(word).ok()?));
        state.filter(|&state| state < self.network.states(variable)).ok_or_else(|| {
            let (name, word, states) = (variables.name(variable), quoted(word), domain.list_states());
            start.error(format!("the variable `{name}` has no state {word}; its states are {states}"))
        })
    }

    #[inline]
    fn cost(&mut self) -> Result<f64> {
        let start = self.tokens.cursor;
        self.network.objective.cost(self.tokens.word("a cost")?).map_err(|error| start.locate(error))
    }

    fn finish(mut self) -> Result<Model> {
        for (place, scope, name) in self.copies {
            let added = match self.named.get(name) {
                Some(&Some(table)) => self.network.add_shared(&scope, table),
                _ => Err(Error::invalid(format!(
                    "to share its costs, exactly one function with a table of its own must be named {}",
                    quoted(name)
                ))),
            };
            added.map_err(|error| place.locate(error))?;
        }
        self.network.finish()
    }
}
