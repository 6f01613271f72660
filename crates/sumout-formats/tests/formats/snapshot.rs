//! Snapshots lose nothing, and refuse damage.

use sumout_formats::{Format, format_model, parse_model, restore, snapshot};
use sumout_model::{Forms, Model, Rule, RuleKind, VarId};

use crate::{SAMPLES, assert_refused};

fn with_rules() -> Model {
    let mut model =
        parse_model("real x, y in [0, 1/3]\nparam w = -0.1\nlet s = x^-2", Format::Language).unwrap();
    let mut forms = Forms::default();
    forms.push(&[(VarId(0), 0.1), (VarId(1), -1.0)], 0.3);
    let soft = |squared| RuleKind::Soft { parameter: 0, squared };
    let kinds = [soft(false), soft(true), RuleKind::AtMost, RuleKind::Equal];
    model.rules.extend(kinds.map(|kind| Rule { label: "x -> y".into(), kind, forms: forms.clone() }));
    model
}

#[test]
fn every_kind_of_model_comes_back_the_same() {
    let samples = SAMPLES.map(|(text, format)| parse_model(text, format).unwrap());
    for model in samples.into_iter().chain([with_rules(), Model::default()]) {
        let restored = restore(&snapshot(&model).unwrap()).unwrap();
        assert_eq!(format!("{restored:?}"), format!("{model:?}"));
    }
}

#[test]
fn damage_and_later_versions_are_refused() {
    let bytes = snapshot(&with_rules()).unwrap();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 1;
        assert!(restore(&changed).is_err() && restore(&bytes[..at]).is_err(), "{at}");
    }
    assert_refused(restore(b"sumout\x02\x00"), "version 2 & upgrade");
}

#[test]
fn the_same_states_in_another_order_keep_their_order() {
    let model = parse_model("enum a in {yes, no}\nenum b in {no, yes}", Format::Language).unwrap();
    let written = parse_model(&format_model(&model, Format::Language).unwrap(), Format::Language);
    for again in [restore(&snapshot(&model).unwrap()), written] {
        assert_eq!(again.unwrap().variables.domain(VarId(1)).label(0), "no");
    }
}
