//! What a run writes: the values of the targets, the rules with new weights, and the ground rules.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use sumout_formats::replace_file;
use sumout_model::{Error, Result, RuleKind, shortest_decimal, to_f64};

use crate::database::written;
use crate::{Grounding, Phase, Project, Targets};

type Out<'a> = BufWriter<&'a mut dyn Write>;

impl Project {
    /// The weight of the rule at a [position](crate::GroundedRule::position); `None` if it has none.
    pub fn weight(&self, position: usize) -> Option<f64> {
        self.rules.get(position)?.1.weight.as_ref().map(to_f64)
    }

    /// Changes that weight.
    pub fn set_weight(&mut self, position: usize, weight: f64) -> Result<()> {
        let old = self.rules.get_mut(position).and_then(|rule| rule.1.weight.as_mut());
        *old.ok_or_else(|| Error::invalid(format!("rule {} has no weight", position + 1)))? =
            shortest_decimal(weight)?;
        Ok(())
    }

    /// The rules of a phase, one on each line, as a rule file.
    pub fn rule_text(&self, phase: Phase) -> String {
        let line = |(_, rule): &(_, crate::syntax::Rule)| match &rule.weight {
            Some(weight) => format!("{}: {}\n", to_f64(weight), rule.text),
            None => format!("{}\n", rule.text),
        };
        self.rules.iter().filter(|rule| phase.sees(rule.0)).map(line).collect()
    }
}

impl Grounding {
    /// Writes `NAME.txt` into a folder for each predicate with targets, as PSL does: a line has the arguments of a
    /// target and its value, between tabs. Gives the files.
    pub fn write_values(&self, folder: &Path, values: &[f64]) -> Result<Vec<PathBuf>> {
        self.write_tables(folder, "txt", |targets, out| targets.write_rows(out, &[("", values)]))
    }

    /// Writes `NAME.marginals.tsv` in the same way, with a header and some named columns. NaN is an empty cell.
    pub fn write_marginals(&self, folder: &Path, columns: &[(&str, &[f64])]) -> Result<Vec<PathBuf>> {
        self.write_tables(folder, "marginals.tsv", |targets, out| {
            let arguments = (1..=targets.types().len()).map(|position| format!("argument_{position}"));
            let header: Vec<_> = arguments.chain(columns.iter().map(|column| column.0.to_owned())).collect();
            writeln!(out, "{}", header.join("\t")).and_then(|()| targets.write_rows(out, columns))
        })
    }

    fn write_tables(
        &self,
        folder: &Path,
        extension: &str,
        write: impl Fn(Targets, &mut Out) -> io::Result<()>,
    ) -> Result<Vec<PathBuf>> {
        make_folder(folder)?;
        let write = |targets: Targets| {
            let path = folder.join(format!("{}.{extension}", targets.predicate()));
            write_buffered(&path, |out| write(targets, out)).map(|()| path)
        };
        self.targets().map(write).collect()
    }

    /// The target of each variable as a rule spells it: `KNOWS('a', 'b')`.
    pub fn written_targets(&self) -> impl Iterator<Item = String> {
        self.targets().flat_map(|targets| {
            targets.atoms().map(move |(_, arguments)| written(targets.predicate(), arguments))
        })
    }

    /// Writes each ground rule that can be violated as an arithmetic rule, under the rule that it is from.
    pub fn print_ground_rules(&self, out: &mut dyn Write) -> io::Result<()> {
        let names: Vec<_> = self.written_targets().collect();
        for (rule, grounded) in self.model.rules.iter().zip(&self.rules) {
            writeln!(out, "# {}", grounded.text)?;
            let weight = grounded.weight.map(|weight| format!("{weight}: ")).unwrap_or_default();
            let (relation, end) = match rule.kind {
                RuleKind::Soft { squared, .. } => ("<=", if squared { " ^2" } else { "" }),
                RuleKind::AtMost => ("<=", " ."),
                RuleKind::Equal => ("=", " ."),
            };
            for form in rule.forms.iter() {
                write!(out, "{weight}{}", form.constant)?;
                for (real, coefficient) in form.reals.iter().zip(form.coefficients) {
                    write!(
                        out,
                        " {} {} * {}",
                        if *coefficient < 0.0 { '-' } else { '+' },
                        coefficient.abs(),
                        names[real.index()]
                    )?;
                }
                if form.reals.is_empty() {
                    write!(out, " + 0 * {}", names[0])?;
                }
                writeln!(out, " {relation} 0{end}")?;
            }
        }
        Ok(())
    }

    /// Writes what [`Self::print_ground_rules`] does to a file.
    pub fn write_ground_rules(&self, path: &Path) -> Result<()> {
        write_buffered(path, |out| self.print_ground_rules(out))
    }
}

impl Targets<'_> {
    fn write_rows(self, out: &mut Out, columns: &[(&str, &[f64])]) -> io::Result<()> {
        for (real, arguments) in self.atoms() {
            if arguments.clone().any(|argument| argument.contains(['\t', '\n', '\r'])) {
                let atom = written(self.predicate(), arguments);
                return Err(io::Error::other(format!(
                    "a data file cannot hold the tab or line break in {atom}"
                )));
            }
            for (position, argument) in arguments.enumerate() {
                out.write_all(&b"\t"[..position.min(1)])?;
                out.write_all(argument.as_bytes())?;
            }
            for value in columns.iter().map(|column| column.1[real.index()]) {
                if value.is_nan() { write!(out, "\t") } else { write!(out, "\t{value:?}") }?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

pub(crate) fn make_folder(folder: &Path) -> Result<()> {
    let unmade = |error| Error::invalid(format!("cannot make the folder: {error}")).in_file(folder);
    std::fs::create_dir_all(folder).map_err(unmade)
}

fn write_buffered(path: &Path, write: impl FnOnce(&mut Out) -> io::Result<()>) -> Result<()> {
    replace_file(path, |file| {
        let mut out = BufWriter::with_capacity(1 << 16, file as &mut dyn Write);
        let written = write(&mut out).and_then(|()| out.flush());
        written.map_err(|error| Error::invalid(format!("cannot write the file: {error}")).in_file(path))
    })
}
