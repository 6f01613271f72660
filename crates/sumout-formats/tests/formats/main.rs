//! The readers and writers, held to models written out by hand or at random, and to what their errors must say.

mod bif;
mod costs;
mod data;
mod density;
mod evidence;
mod files;
mod language;
mod limits;
mod networks;
mod point;
mod smtlib;
mod snapshot;
mod uai;
mod writing;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sumout_formats::{Format, format_model, parse_model};
use sumout_model::Result;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Asserts an error whose message holds each of the parts of `wanted`, which ` & ` separates.
#[track_caller]
fn assert_refused<T>(result: Result<T>, wanted: &str) {
    let message = result.err().unwrap_or_else(|| panic!("accepted, but wanted: {wanted}")).to_string();
    assert!(wanted.split(" & ").all(|part| message.contains(part)), "wanted: {wanted}\nfound: {message}");
}

/// Applies each `(from, to, wanted)` edit to a good file by itself, and asserts the error.
#[track_caller]
fn assert_edits_refused(text: &str, format: Format, edits: &[(&str, &str, &str)]) {
    for (from, to, wanted) in edits {
        assert_refused(parse_model(&text.replacen(from, to, 1), format), wanted);
    }
}

const SAMPLES: [(&str, Format); 11] = [
    (costs::LOGS, Format::UaiLogs),
    (costs::WCSP, Format::Wcsp),
    (costs::CFN, Format::Cfn),
    (uai::SAMPLE, Format::Uai),
    (bif::SAMPLE, Format::Bif),
    (density::SAMPLE, Format::Density),
    (networks::XMLBIF, Format::XmlBif),
    (networks::HUGIN, Format::Hugin),
    (networks::XDSL, Format::Xdsl),
    (language::SAMPLE, Format::Language),
    (smtlib::SAMPLE, Format::SmtLib),
];

#[test]
fn a_file_cut_anywhere_is_refused_with_a_line() {
    // A list of statements is still one if it is cut between two of them.
    for &(text, format) in &SAMPLES[..9] {
        for end in 0..text.trim_end().len() {
            assert_refused(parse_model(&text[..end], format), "line ");
        }
    }
}

proptest! {
    #![proptest_config(seeded(50_000))]

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_line(
        (text, format) in prop::sample::select(&SAMPLES[..]),
        place in any::<prop::sample::Index>(),
        removed in 0..4usize,
        inserted in r#"[-0-9e.,;|/*#(){}\[\]"é\n\r a^<=!:\\]{0,3}"#,
    ) {
        let start = place.index(text.len());
        let damaged = [&text[..start], &inserted, &text[text.len().min(start + removed)..]].concat();
        match parse_model(&damaged, format).map(|model| format_model(&model, format)) {
            Err(error) => prop_assert!(error.to_string().starts_with("line "), "{}", error),
            Ok(Ok(written)) => prop_assert!(parse_model(&written, format).is_ok(), "{}", written),
            Ok(Err(_)) => {}
        }
    }
}
