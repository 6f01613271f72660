//! Finding the header of a table of data, and what each of its columns is for.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use sumout_model::{Error, Result, VarId, Variables};

use super::records::Records;
use crate::names::suggestion;
use crate::text::{legible, quoted};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// The most rows that may stand above the header.
const MOST_TITLE_ROWS: usize = 20;

/// The most pairs of an unknown column and a variable with no column that are compared, to find misspellings.
const MOST_COMPARED: usize = 1_000_000;

/// The most unknown columns that a warning names.
const MOST_LISTED: usize = 30;

/// Finds the variables that the cells of a header name.
pub(crate) struct Names<'a> {
    variables: &'a Variables,
    /// By the name in lower case; `None` where several share it.
    folded: HashMap<String, Option<VarId>>,
}

impl<'a> Names<'a> {
    pub(crate) fn new(variables: &'a Variables) -> Self {
        let mut folded = HashMap::new();
        for variable in variables.ids() {
            let entry = folded.entry(variables.name(variable).to_lowercase());
            entry.and_modify(|shared| *shared = None).or_insert(Some(variable));
        }
        Self { variables, folded }
    }

    fn exact(&self, cell: &str) -> Option<VarId> {
        self.variables.find(cell).or_else(|| self.variables.find(cell.trim()))
    }

    fn in_any_case(&self, cell: &str) -> Option<VarId> {
        self.exact(cell).or_else(|| *self.folded.get(&cell.trim().to_lowercase())?)
    }
}

/// The delimiter, and the line of the header: the first row that names a variable under any delimiter. `head` is
/// the start of the text.
pub(super) fn locate(head: &[u8], known: &Names) -> Result<(u8, usize)> {
    let variables = known.variables;
    let search = |delimiter: u8| {
        let mut records = Records::new(head, delimiter);
        for _ in 0..=MOST_TITLE_ROWS {
            records.advance().ok().filter(|&found| found)?;
            let names = records.cells().ok()?.filter(|cell| known.in_any_case(cell).is_some()).count();
            if names > 0 {
                return Some((delimiter, records.line, names));
            }
        }
        None
    };
    let best =
        DELIMITERS.into_iter().filter_map(search).min_by_key(|&(_, line, names)| (line, Reverse(names)));
    if let Some((delimiter, line, _)) = best {
        return Ok((delimiter, line));
    }
    const WANTED: &str =
        "expected a header that names variables of the model, between commas, semicolons or tabs";
    let mut records = Records::new(head, b',');
    if !records.advance()? {
        return Err(Error::invalid(format!("{WANTED}, found the end of file")).at_line(1));
    }
    let found = records.cells()?.take(100).collect::<Vec<_>>().join(",");
    let mut cells = found.split(DELIMITERS.map(char::from)).take(100);
    let names = || variables.ids().map(|variable| variables.name(variable));
    let hint = cells.find_map(|cell| Some(suggestion(cell.trim(), names())).filter(|hint| !hint.is_empty()));
    let message = format!("{WANTED}, found {}{}", quoted(&found), hint.unwrap_or_default());
    Err(Error::invalid(message).at_line(records.line))
}

/// What the columns of a file are for.
pub(crate) struct Header {
    /// The variable that each column observes; `None` if its text is kept instead.
    pub(crate) roles: Vec<Option<VarId>>,
    /// The names of the columns that are kept.
    pub(super) kept: Vec<String>,
    /// Those of them that the user did not ask to keep.
    unknown: Vec<String>,
}

impl Header {
    /// What the user should know of the columns that are kept unasked.
    pub(crate) fn warning(&self) -> Option<String> {
        let (listed, rest) = self.unknown.split_at(self.unknown.len().min(MOST_LISTED));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        (!listed.is_empty()).then(|| {
            format!("these columns are no variables, so they observe nothing: {}{more}", listed.join(", "))
        })
    }

    pub(crate) fn new(mut names: Vec<&str>, known: &Names, keep: &[String]) -> Result<Self> {
        let variables = known.variables;
        while names.pop_if(|last| last.trim().is_empty()).is_some() {}
        let spellings: HashSet<_> = names.iter().flat_map(|&name| [name, name.trim()]).collect();
        if let Some(absent) = keep.iter().find(|kept| !spellings.contains(kept.as_str())) {
            let hint = suggestion(absent, names.iter().map(|&name| name.into()));
            return Err(Error::invalid(format!("the header has no column {}{hint}", quoted(absent))));
        }
        // Another letter case counts only for a variable that has no column under its own name.
        let exact: HashSet<_> = names.iter().filter_map(|name| known.exact(name)).collect();
        let named =
            |name| known.exact(name).or_else(|| known.in_any_case(name).filter(|own| !exact.contains(own)));
        let present: HashSet<_> = names.iter().filter_map(|name| named(name)).collect();
        let absent: Vec<_> = variables.ids().filter(|variable| !present.contains(variable)).collect();
        let keep: HashSet<_> = keep.iter().map(String::as_str).collect();
        let mut header = Self { roles: Vec::new(), kept: Vec::new(), unknown: Vec::new() };
        for name in names {
            let is_kept = keep.contains(name) || keep.contains(name.trim());
            let role = named(legible(name)?).filter(|_| !is_kept);
            header.roles.push(role);
            if role.is_some() {
                continue;
            }
            let name = name.trim();
            header.kept.push(name.to_owned());
            if is_kept || name.is_empty() {
                continue;
            }
            let compared =
                if header.unknown.len() * absent.len() < MOST_COMPARED { &absent[..] } else { &[] };
            let hint = suggestion(name, compared.iter().map(|&variable| variables.name(variable)));
            if !hint.is_empty() {
                let name = quoted(name);
                return Err(Error::invalid(format!(
                    "the column {name} is no variable{hint} If not, name it with `--keep`, or `--ignore` in learning"
                )));
            }
            header.unknown.push(quoted(name));
        }
        Ok(header)
    }
}
