//! The limits of `docs/formats.md` that no single format owns, each from both sides where that is quick.

use sumout_formats::{Format, format_model, parse_model, read_model};
use sumout_model::{Forms, Model, Result, Rule, RuleKind, Variables};

use crate::assert_refused;

fn language(text: &str) -> Result<Model> {
    parse_model(text, Format::Language)
}

fn numbered(pattern: &str, count: usize) -> String {
    (0..count).map(|number| pattern.replace('@', &number.to_string())).collect()
}

#[test]
fn numbers_and_powers() {
    let digits = "7".repeat(10_000);
    for (within, past, wanted) in [
        (&*digits, &*format!("7{digits}"), "limit is 10000"),
        ("1e5000", "1e5001", "limit of 5000"),
        ("1e-5000", "1e-5001", "limit of 5000"),
        ("x^10000", "x^10001", "to 10000"),
        ("x^-10000", "x^-10001", "to 10000"),
        ("9^9^2", "9^9^9", "to 10000"),
    ] {
        language(&format!("real x\nweight {within}")).unwrap();
        assert_refused(language(&format!("real x\nweight {past}")), wanted);
    }
}

#[test]
fn large_numbers_expand_only_so_far() {
    let uses = |count| language(&format!("let n = 7^10000\n{}", "weight n\n".repeat(count)));
    uses(10_000).unwrap();
    assert_refused(uses(20_000), "large numbers & limit");
    let script = format!("(define-const n Real (^ 7 10000)) (weight (+ {}))", "n ".repeat(20_000));
    assert_refused(parse_model(&script, Format::SmtLib), "large numbers & limit");
    let sum = "(const real 1e5000)".repeat(40_000);
    let json = format!(r#"{{"domain": [], "formula": "(&)", "weights": "(+ {sum})"}}"#);
    assert_refused(parse_model(&json, Format::Density), "large numbers & limit");
}

#[test]
fn comparisons_of_states_expand_only_so_far() {
    let compared = |states, times| {
        let labels = numbered("s@,", states);
        language(&format!("enum a in {{{labels}}}\nenum b in {{s0}}\n{}", "require a == b\n".repeat(times)))
    };
    compared(10_000, 10).unwrap();
    assert_refused(compared(10_001, 1), "limit is 10000 states");
    assert_refused(compared(10_000, 400), "comparisons & limit");
    let (states, variables) = (numbered("(s@)", 1000), numbered("(declare-const v@ S)", 100));
    let script =
        format!("(declare-datatype S ({states})) {variables} (assert (distinct {}))", numbered("v@ ", 100));
    assert_refused(parse_model(&script, Format::SmtLib), "comparisons & limit");
}

#[test]
fn states_that_are_given_by_their_number() {
    let most = 1 << 24;
    for (states, count, wanted) in
        [(most, 4, None), (most + 1, 1, Some("16777216")), (most, 5, Some("in all"))]
    {
        let sizes = format!("{states} ").repeat(count);
        for read in [
            parse_model(&format!("MARKOV {count} {sizes} 0"), Format::Uai),
            parse_model(&format!("p {count} {states} 0 9 {sizes}"), Format::Wcsp),
            parse_model(&format!("{{{{p <9}} {{{sizes}}} {{}}}}"), Format::Cfn),
        ] {
            match wanted {
                Some(wanted) => assert_refused(read, wanted),
                None => assert_eq!(read.unwrap().variables.len(), count),
            }
        }
    }
}

#[test]
fn the_size_of_a_file_and_the_memory_of_xz() {
    let sparse = tempfile::Builder::new().suffix(".uai").tempfile().unwrap();
    sparse.as_file().set_len(2_000_000_001).unwrap();
    assert_refused(read_model(sparse.path()), "limit of 2.0 GB");

    // The header of the first block asks for a dictionary of 1 GiB.
    let packed = tempfile::Builder::new().suffix(".uai.xz").tempfile().unwrap();
    sumout_formats::write_text(packed.path(), "MARKOV 0 0").unwrap();
    read_model(packed.path()).unwrap();
    let (mut bytes, mut sum) = (std::fs::read(packed.path()).unwrap(), flate2::Crc::new());
    bytes[16] = 36;
    sum.update(&bytes[12..20]);
    bytes[20..24].copy_from_slice(&sum.sum().to_le_bytes());
    std::fs::write(packed.path(), bytes).unwrap();
    assert_refused(read_model(packed.path()), "cannot decompress & mem");
}

#[test]
fn what_is_written_as_formulas() {
    let past = (1 << 20) + 1;
    let mut rules = Model::default();
    let mut forms = Forms::default();
    (0..past).for_each(|_| forms.push(&[], 0.0));
    rules.rules.push(Rule { label: String::new(), kind: RuleKind::AtMost, forms });
    let states = Model::new(Variables::numbered([past]).unwrap());
    let mut entries = Model::new(Variables::numbered([1025, 1024]).unwrap());
    entries.add_table(&entries.variables.ids().collect::<Vec<_>>(), &vec![1.0; 1025 * 1024]).unwrap();
    for (model, wanted) in
        [(rules, "1048577 ground rules"), (states, "1048577 states"), (entries, "table entries")]
    {
        for format in [Format::Language, Format::SmtLib] {
            assert_refused(format_model(&model, format), &format!("{wanted} & 1048576"));
        }
    }
}
