//! The result file of the UAI competitions that `-o` asks for.

use std::path::Path;

use sumout::{Error, Result, UaiResult, Variables, content_extension};

use crate::Finding;
use crate::arguments::Question;

/// The file that a command is to write, once it is known that the file can hold the answer.
pub fn destination<'a>(question: &'a Question, variables: &Variables) -> Result<Option<&'a Path>> {
    let (output, extensions): (_, &[&str]) = match question {
        Question::Partition { output, .. } => (output, &["PR"]),
        Question::Marginals { output, .. } => (output, &["MAR"]),
        Question::Map { output, over, .. } if over.is_empty() => (output, &["MPE", "MAP"]),
        Question::Map { output, .. } => (output, &["MMAP"]),
        _ => return Ok(None),
    };
    output.as_deref().map(|path| check(path, extensions, variables).map(|()| path)).transpose()
}

/// Fails unless the file can hold an answer that is already there.
pub fn check_finding(path: &Path, finding: &Finding, variables: &Variables) -> Result<()> {
    let extensions: &[&str] = match finding {
        Finding::Mass(_) => &["PR"],
        Finding::Marginals(found, _) if found.marginals.iter().map(|own| own.0).eq(variables.ids()) => {
            &["MAR"]
        }
        Finding::Assignment(best) if best.states.len() == variables.len() => &["MPE", "MAP", "MMAP"],
        Finding::Assignment(best) if !best.states.is_empty() => &["MMAP"],
        _ => {
            let fault = "a result file holds Z, the marginals of all variables, or the best discrete states";
            return Err(Error::invalid(fault).in_file(path));
        }
    };
    check(path, extensions, variables)
}

fn check(path: &Path, extensions: &[&str], variables: &Variables) -> Result<()> {
    let extension = content_extension(path).to_ascii_uppercase();
    let real = variables.ids().find(|&variable| variables.is_real(variable));
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let fault = match real {
        _ if !extensions.contains(&&*extension) => {
            format!("the name of this command's result file must end in .{}", extensions.join(" or ."))
        }
        Some(real) if !matches!(&*extension, "PR" | "MMAP") => {
            format!(
                "a .{extension} file has states for all variables, but `{}` is a real",
                variables.name(real)
            )
        }
        _ if folder.is_some_and(|folder| !folder.is_dir()) => {
            "cannot write the file: there is no such folder".into()
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(fault).in_file(path))
}

/// What the file is to hold.
pub fn text(path: &Path, finding: &Finding) -> Result<String> {
    let result = match (finding, &*content_extension(path)) {
        (Finding::Mass(mass), _) => UaiResult::Partition(mass),
        (Finding::Marginals(marginals, _), _) => UaiResult::Marginals(marginals),
        (Finding::Assignment(best), "mpe") => UaiResult::Best(best),
        (Finding::Assignment(best), "map") => UaiResult::BestAsMap(best),
        (Finding::Assignment(best), _) => UaiResult::BestOver(best),
        _ => return Err(Error::invalid("this answer has no result file").in_file(path)),
    };
    result.text().map_err(|error| error.in_file(path))
}
