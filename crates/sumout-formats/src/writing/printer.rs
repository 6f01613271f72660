//! From a graph of expressions to text, for any notation.
//!
//! A notation says how one node is laid out around its operands. The printer adds brackets, gives names to
//! what is shared or deep, and knows the length of the text before it makes any. It never recurses, and
//! takes time linear in the graph and the text.

use sumout_model::{Bytes, Error, ExprId, Model, Node, Ragged, Result, Sort};

use crate::terms::check_linear;

/// The level of text that never needs brackets.
pub(crate) const ATOM: u8 = 100;

/// A shared expression of up to so many bytes reads better repeated than named.
const LONGEST_REPEATED: u64 = 40;

/// An expression nested deeper than this is named, where there are names.
const DEEPEST: u32 = 50;

/// The place of an operand in a text.
#[derive(Clone, Copy)]
struct Hole {
    at: usize,
    /// The operand, by its position among the printer's entries.
    entry: u32,
    /// It goes in brackets if its level is below this one.
    level: u8,
}

/// Text with operands in it.
pub(crate) struct Layout {
    /// How tightly it binds.
    level: u8,
    text: String,
    holes: Vec<Hole>,
}

impl Layout {
    pub(crate) fn new(level: u8) -> Self {
        Self { level, text: String::new(), holes: Vec::new() }
    }

    pub(crate) fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::new(ATOM) }
    }

    /// `(operator a b ...)`
    pub(crate) fn prefix(operator: &'static str, operands: &[ExprId]) -> Self {
        Self::new(ATOM).text("(").text(operator).text(" ").joined(operands, " ", 0).text(")")
    }

    pub(crate) fn text(mut self, text: impl AsRef<str>) -> Self {
        self.text += text.as_ref();
        self
    }

    pub(crate) fn operand(self, id: ExprId, level: u8) -> Self {
        self.hole(id.index(), level)
    }

    fn hole(mut self, entry: usize, level: u8) -> Self {
        self.holes.push(Hole { at: self.text.len(), entry: entry as u32, level });
        self
    }

    pub(crate) fn joined(self, operands: &[ExprId], separator: &'static str, level: u8) -> Self {
        operands.iter().enumerate().fold(self, |layout, (at, &id)| {
            if at == 0 { layout } else { layout.text(separator) }.operand(id, level)
        })
    }
}

/// How a format names an expression.
#[derive(Clone, Copy)]
pub(crate) struct Naming {
    /// A name as a token.
    pub(crate) spell: fn(&str) -> Result<String>,
    /// The text before and after the expression, in the definition of a spelled name.
    pub(crate) frame: fn(&str, Sort) -> (String, &'static str),
}

/// How a format writes a model's expressions.
pub(crate) trait Notation {
    /// `None` if a shared expression must be repeated.
    const NAMING: Option<Naming>;
    /// The most bytes of text.
    const LIMIT: u64;

    fn layout(&self, id: ExprId) -> Result<Layout>;
}

/// What is known of an expression that is printed.
#[derive(Clone, Copy, Default)]
struct Entry {
    uses: u32,
    /// Where its layout is stored, and the level of that.
    row: u32,
    level: u8,
    depth: u32,
    bytes: u64,
}

/// The text of `opening`, then the definitions that are needed, then `body`.
pub(crate) fn print<N: Notation>(
    model: &Model,
    notation: &N,
    opening: String,
    body: &Layout,
) -> Result<String> {
    let mut printer =
        Printer { entries: vec![Entry::default(); model.expressions.len()], ..Printer::default() };
    let defined = model.definitions.values().filter(|_| N::NAMING.is_some());
    defined.for_each(|id| printer.entries[id.index()].uses += 1);
    printer.count_uses(body);
    for id in model.expressions.ids().rev() {
        if printer.entries[id.index()].uses > 0 {
            let layout = notation.layout(id)?;
            printer.count_uses(&layout);
            printer.store(id, &layout);
        }
    }
    let layouts = [&printer.measure_and_name(model, N::NAMING)?, body];
    let measured = layouts.map(|layout| printer.measure(layout.text.as_bytes(), &layout.holes).0);
    let bytes = measured.into_iter().fold(opening.len() as u64, u64::saturating_add);
    if bytes > N::LIMIT {
        let reason =
            if N::NAMING.is_none() { ", since the format repeats every shared subexpression" } else { "" };
        let limit = Bytes(N::LIMIT as f64);
        return Err(Error::invalid(format!("the text would be longer than the limit of {limit}{reason}")));
    }
    let mut text = opening.into_bytes();
    text.reserve_exact(bytes as usize - text.len());
    layouts.into_iter().for_each(|layout| printer.emit(layout, &mut text));
    Ok(String::from_utf8(text).expect("holes lie between whole texts"))
}

#[derive(Default)]
struct Printer {
    /// One for each expression, and then one for what each name stands for.
    entries: Vec<Entry>,
    /// Their layouts, end to end.
    texts: Ragged<u8>,
    holes: Ragged<Hole>,
}

impl Printer {
    fn count_uses(&mut self, layout: &Layout) {
        layout.holes.iter().for_each(|hole| self.entries[hole.entry as usize].uses += 1);
    }

    fn store(&mut self, id: ExprId, layout: &Layout) {
        self.texts.push(layout.text.bytes());
        let entry = &mut self.entries[id.index()];
        (entry.row, entry.level) = (self.holes.push(layout.holes.iter().copied()) as u32, layout.level);
    }

    fn stored(&self, entry: usize) -> (&[u8], &[Hole]) {
        let row = self.entries[entry].row as usize;
        (&self.texts[row], &self.holes[row])
    }

    /// Finds the size of each expression, and returns the definitions of those that get a name.
    fn measure_and_name(&mut self, model: &Model, naming: Option<Naming>) -> Result<Layout> {
        let store = &model.expressions;
        let mut given: Vec<_> = model.definitions.iter().map(|(name, &id)| (id, &**name)).collect();
        given.sort_by_key(|&(id, _)| id);
        let (mut given, mut definitions) = (given.into_iter().peekable(), Layout::new(0));
        let mut fresh = (1u64..).map(|number| format!("_{number}")).filter(|name| !model.has_name(name));
        for id in store.ids() {
            let Entry { uses: uses @ 1.., .. } = self.entries[id.index()] else { continue };
            let (text, holes) = self.stored(id.index());
            let (bytes, depth) = self.measure(text, holes);
            self.entries[id.index()] = Entry { bytes, depth, ..self.entries[id.index()] };
            let Some(Naming { spell, frame }) = naming else { continue };
            // The formats with names refuse these when they are read. A layout may absorb an operand.
            for &part in store.operands(id).iter().chain([&id]) {
                if let Node::Compare(relation, left, right) = store.node(part) {
                    check_linear(store, relation, left, right)?;
                }
            }
            let is_leaf = store.operands(id).is_empty();
            let own = given.next_if(|&(named, _)| named == id).map(|(_, name)| name.to_owned());
            let is_bulky =
                uses > 1 && bytes > LONGEST_REPEATED && (!is_leaf || store.as_number(id).is_some());
            let mut name = own.or_else(|| (is_bulky || depth > DEEPEST).then(|| fresh.next()).flatten());
            // `let rate = 2` does not make every 2 a rate, and further names refer to the first.
            let mut takes_name = !is_leaf || is_bulky;
            while let Some(spelled) = name.as_deref().map(spell).transpose()? {
                let (before, after) = frame(&spelled, store.sort(id));
                let meant =
                    if std::mem::take(&mut takes_name) { self.rename(id, spelled) } else { id.index() };
                definitions = definitions.text(before).hole(meant, 0).text(after);
                name = given.next_if(|&(named, _)| named == id).map(|(_, name)| name.to_owned());
            }
        }
        Ok(definitions)
    }

    /// Puts a name in the place of an expression, and returns the entry of what it stands for.
    fn rename(&mut self, id: ExprId, name: String) -> usize {
        let meant = self.entries[id.index()];
        self.entries[id.index()] = Entry { bytes: name.len() as u64, depth: 0, ..meant };
        self.store(id, &Layout::atom(name));
        self.entries.push(meant);
        self.entries.len() - 1
    }

    fn needs_brackets(&self, hole: &Hole) -> bool {
        self.entries[hole.entry as usize].level < hole.level
    }

    /// The bytes of a layout with its operands, and how deeply it nests.
    fn measure(&self, text: &[u8], holes: &[Hole]) -> (u64, u32) {
        holes.iter().fold((text.len() as u64, 0), |(bytes, depth), hole| {
            let (entry, brackets) =
                (&self.entries[hole.entry as usize], 2 * u64::from(self.needs_brackets(hole)));
            (bytes.saturating_add(entry.bytes).saturating_add(brackets), depth.max(entry.depth + 1))
        })
    }

    fn emit(&self, layout: &Layout, out: &mut Vec<u8>) {
        // Each has its text, how much of that is out, the holes to come, and its closing bracket.
        let mut pending = vec![(layout.text.as_bytes(), 0, layout.holes.iter(), None)];
        while let Some((text, done, holes, closing)) = pending.last_mut() {
            let Some(hole) = holes.next() else {
                out.extend_from_slice(&text[*done..]);
                out.extend(*closing);
                pending.pop();
                continue;
            };
            out.extend_from_slice(&text[std::mem::replace(done, hole.at)..hole.at]);
            let ((text, holes), is_bracketed) = (self.stored(hole.entry as usize), self.needs_brackets(hole));
            out.extend(is_bracketed.then_some(b'('));
            pending.push((text, 0, holes.iter(), is_bracketed.then_some(b')')));
        }
    }
}
