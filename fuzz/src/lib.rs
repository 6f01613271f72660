//! Every reader of sumout as a function of bytes, which may refuse them but must not panic, hang or run out of memory.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use sumout_formats::{
    DataFile, Format, format_model, parse_evidence, parse_formula, parse_model, parse_term, restore, snapshot,
};
use sumout_model::{Budget, Bytes, Error, Model, Result};
use sumout_psl::{Partition, Phase, Predicate, Project};
use tempfile::TempDir;

/// Reads some bytes, and drops what it read.
pub type Reader = fn(&[u8]) -> Result<()>;

/// The readers, each with the name of its folder in `fuzz/seeds`.
pub const READERS: [(&str, Reader); 15] = [
    ("uai", |bytes| model(bytes, Format::Uai).or(model(bytes, Format::UaiLogs))),
    ("wcsp", |bytes| model(bytes, Format::Wcsp)),
    ("cfn", |bytes| model(bytes, Format::Cfn)),
    ("bif", |bytes| model(bytes, Format::Bif)),
    ("xmlbif", |bytes| model(bytes, Format::XmlBif)),
    ("hugin", |bytes| model(bytes, Format::Hugin)),
    ("xdsl", |bytes| model(bytes, Format::Xdsl)),
    ("density", |bytes| model(bytes, Format::Density)),
    ("smtlib", |bytes| model(bytes, Format::SmtLib)),
    ("language", |bytes| model(bytes, Format::Language).or_else(|_| formula(bytes))),
    ("evidence", |bytes| parse_evidence(&String::from_utf8_lossy(bytes), &HOST.variables).map(drop)),
    ("table", table),
    ("snapshot", stored_model),
    ("psl-rules", psl_rules),
    ("psl-project", psl_project),
];

/// The model that evidence, formulas and tables of data speak of.
static HOST: LazyLock<Model> = LazyLock::new(|| {
    let text = "bool a, b\nenum sky in {sun, rain, NA}\nenum n in {0, 1, 2}\nreal x, y in [0, 10]";
    parse_model(text, Format::Language).expect("a valid model")
});

fn model(bytes: &[u8], format: Format) -> Result<()> {
    parse_model(&String::from_utf8_lossy(bytes), format).map(drop)
}

fn formula(bytes: &[u8]) -> Result<()> {
    let (text, mut model) = (String::from_utf8_lossy(bytes), HOST.clone());
    parse_formula(&mut model, &text).or_else(|_| parse_term(&mut model, &text)).map(drop)
}

/// The body of a snapshot, with a right checksum. It holds indices, so what is restored is also walked, by writing it.
fn stored_model(body: &[u8]) -> Result<()> {
    let (bytes, mut sum) = ([b"sumout\x01\x00", body].concat(), flate2::Crc::new());
    sum.update(&bytes);
    let model = restore(&[&bytes[..], &sum.sum().to_le_bytes()].concat())?;
    restore(&snapshot(&model)?).expect("a restored model can be stored again");
    drop(format_model(&model, Format::Language));
    Ok(())
}

fn scratch_file(name: &str, bytes: &[u8]) -> PathBuf {
    thread_local!(static FOLDER: TempDir = TempDir::new().expect("a temporary folder"));
    let path = FOLDER.with(|folder| folder.path().join(name));
    fs::write(&path, bytes).expect("a writable folder");
    path
}

fn table(bytes: &[u8]) -> Result<()> {
    let mut file = DataFile::open(&scratch_file("table.csv", bytes), &HOST.variables, &[])?;
    while file.next_batch(3)?.is_some() {}
    file.closing_warnings().for_each(drop);
    Ok(())
}

fn ground(project: &Project) -> Result<()> {
    let budget = Budget::new(Duration::from_secs(1), Bytes(1e8), 0, Arc::default());
    project.ground(Phase::Infer, &budget).map(drop)
}

/// Rules, grounded on a few atoms.
fn psl_rules(bytes: &[u8]) -> Result<()> {
    static ATOMS: LazyLock<Project> = LazyLock::new(|| {
        let config = r#"{"rules": [], "predicates": {
            "F/2": {"observations": [["a", "b", 0.5], ["b", "c", 1], ["1", "2", 0]]},
            "S/1": {"observations": [["c", 0.25]], "targets": [["a"], ["b"], ["1"], ["2"]]},
            "L/2": {"targets": [["a", "x"], ["a", "y"], ["b", "x"], ["b", "y"]]}}}"#;
        Project::from_json(config, "atoms.json".as_ref()).expect("a valid project")
    });
    let mut project = ATOMS.clone();
    project.add_rules(&String::from_utf8_lossy(bytes), None)?;
    ground(&project)
}

/// The first byte tells which kind of file follows: a config in JSON or YAML, a `.data` file, or atoms.
fn psl_project(bytes: &[u8]) -> Result<()> {
    let (kind, text) = bytes.split_first().ok_or_else(|| Error::invalid("no bytes"))?;
    // A config names further files, and those are to be in the scratch folder.
    if text.windows(2).any(|pair| pair[0] == b'/' && pair[1].is_ascii_alphabetic()) {
        return Err(Error::invalid("a path may leave the folder"));
    }
    let rules = scratch_file("m.psl", b"1: F(A, B) & S(A) -> S(B) ^2");
    scratch_file("s.txt", b"a\nb\n");
    let project = match kind % 4 {
        0 => Project::read(&scratch_file("m.json", text))?,
        1 => Project::read(&scratch_file("m.yaml", text))?,
        2 => Project::read_pair(&rules, &scratch_file("m.data", text))?,
        _ => {
            let mut project = Project::default();
            project.add_rules("1: !F(A, B)", None)?;
            project.add_predicate(Predicate::new("F", 2))?;
            project.add_file("F", Partition::Targets, None, &scratch_file("f.txt", text))?;
            project
        }
    };
    ground(&project)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A seed that is refused would start the fuzzer outside the reader's grammar.
    #[test]
    fn seeds_are_read_and_no_part_of_one_panics() {
        for (name, read) in READERS {
            let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name);
            for seed in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let bytes = fs::read(&seed).unwrap();
                assert_eq!(read(&bytes), Ok(()), "{}", seed.display());
                for cut in 0..bytes.len() {
                    drop(read(&bytes[..cut]));
                    drop(read(&[&bytes[..cut], &bytes[cut + 1..]].concat()));
                }
            }
        }
    }
}
