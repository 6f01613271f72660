//! XMLBIF, Hugin and XDSL, and the writers of tables.

use proptest::prelude::*;
use sumout_formats::{Format, format_model, parse_model};
use sumout_model::{Domain, FactorId, Model, VarId};

use crate::{assert_edits_refused, assert_refused, bif, costs, seeded, uai};

pub const XMLBIF: &str = r#"<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF VERSION="0.3"><NETWORK><NAME>test</NAME>
<VARIABLE TYPE="nature"><NAME>A</NAME><OUTCOME>no</OUTCOME><OUTCOME> yes </OUTCOME></VARIABLE>
<variable><name>B</name><OUTCOME>&lt;5</OUTCOME><OUTCOME><![CDATA[5-12]]></OUTCOME><OUTCOME>a&#47;b</OUTCOME></variable>
<DEFINITION><FOR>A</FOR><TABLE>0.5 0.5</TABLE></DEFINITION>
<VARIABLE><NAME>C</NAME><OUTCOME>off</OUTCOME><OUTCOME>on</OUTCOME><PROPERTY>x = 1</PROPERTY></VARIABLE>
<DEFINITION><FOR>B</FOR><TABLE>0.33 0.33 0.33</TABLE></DEFINITION>
<DEFINITION><GIVEN>A</GIVEN><FOR>C</FOR><GIVEN>B</GIVEN>
<TABLE>0.25 0.75  1 0  0.25 0.75 <!-- yes -->
0.25 0.75  0.25 0.75  0.125 0.875</TABLE></DEFINITION>
</NETWORK></BIF>
"#;

pub const HUGIN: &str = r#"net { HR_Desc = "100% \"sure\"; }"; node_size = (80 40); } % a comment
node A { states = ("no" "yes"); }
discrete node B { label = ""; states = ("<5" "5-12" "a/b"); }
potential (A |) { }
node C { states = ("off" "on"); subtype = label; }
potential (B) { data = ( 33 33 33 ); experience = (99); }
potential (C | A B) { model_nodes = (); model_data = (if (A == "no", "off", "on"));
  data = (((1 3) (2 0) (1 3))  % A = no
          ((0.25 0.75) (1 3) (1 7E0))); }
"#;

pub const XDSL: &str = r#"<smile version="1.0" id="test"><nodes>
<cpt id="A"><state id="no"/><state id="yes"/><probabilities>0.5 0.5</probabilities></cpt>
<cpt id="B"><state id="&lt;5"/><state id="5-12"/><state id="a/b"/><probabilities>0.33 0.33 0.33</probabilities></cpt>
<cpt id="C"><state id="off"/><state id="on"/><parents>A B</parents><property id="note">any</property>
<probabilities>0.25 0.75 1 0 0.25 0.75 0.25 0.75 0.25 0.75 0.125 0.875</probabilities></cpt>
<deterministic id="D"><state id="x"/><state id="y"/><parents>B</parents><resultingstates>y x y</resultingstates></deterministic>
<noisymax id="N"><state id="severe"/><state id="mild"/><state id="none"/><parents>B A</parents>
<strengths>2 0 1 1 0</strengths>
<parameters>0.6 0.3 0.1  0.1 0.5 0.4  0 0 1    0.2 0.2 0.6  0 0 1    0.01 0.04 0.95</parameters></noisymax>
</nodes><extensions><genie><node id="A"><name>Caption</name></node></genie></extensions></smile>
"#;

#[track_caller]
fn assert_close(found: &[f64], wanted: &[f64]) {
    assert_eq!(found.len(), wanted.len());
    let is_close = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= 1e-15 * b.abs().max(1e-300) * 4.0;
    assert!(found.iter().zip(wanted).all(is_close), "{found:?} is not {wanted:?}");
}

#[test]
fn every_format_gives_the_network_that_bif_does() {
    let wanted = parse_model(bif::SAMPLE, Format::Bif).unwrap();
    for (text, format) in [(XMLBIF, Format::XmlBif), (HUGIN, Format::Hugin), (XDSL, Format::Xdsl)] {
        let model = parse_model(text, format).unwrap();
        for (variable, table) in wanted.variables.ids().zip(wanted.tables.iter()) {
            assert_eq!(model.variables.name(variable), wanted.variables.name(variable));
            assert!(
                model.variables.domain(variable).list_states()
                    == wanted.variables.domain(variable).list_states()
            );
            assert_eq!(model.tables.get(FactorId(variable.0)).scope, table.scope);
            assert_close(model.tables.get(FactorId(variable.0)).values, table.values);
        }
    }
}

#[test]
fn a_noisy_max_is_the_strongest_of_independent_effects() {
    let model = parse_model(XDSL, Format::Xdsl).unwrap();
    assert_eq!(model.tables.get(FactorId(3)).values, [0.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
    let (inert, leak) = ([0.0, 0.0, 1.0], [0.01, 0.04, 0.95]);
    let mut wanted = Vec::new();
    for of_b in [[0.1, 0.5, 0.4], inert, [0.6, 0.3, 0.1]] {
        for of_a in [inert, [0.2, 0.2, 0.6]] {
            let mut row = [0.0; 3];
            for (b, a, l) in (0..27).map(|all| (all / 9, all / 3 % 3, all % 3)) {
                row[b.min(a).min(l)] += of_b[b] * of_a[a] * leak[l];
            }
            wanted.extend(row);
        }
    }
    assert_close(model.tables.get(FactorId(4)).values, &wanted);
}

#[test]
fn hugin_states_without_labels_are_named_by_their_subtype() {
    for (attributes, wanted) in [
        ("", "0, 1"),
        ("subtype = boolean;", "false, true"),
        ("subtype = number; state_values = (-1 2.5);", "-1, 2.5"),
        ("subtype = interval; state_values = (0 10 infinity);", "0 - 10, 10 - infinity"),
    ] {
        let text =
            format!(r#"node A {{ states = ("" ""); {attributes} }} potential (A) {{ data = (1 3); }}"#);
        assert_eq!(
            parse_model(&text, Format::Hugin).unwrap().variables.domain(VarId(0)).list_states(),
            wanted
        );
    }
}

#[test]
fn xmlbif_faults_are_named() {
    let deep = "<PROPERTY>".repeat(100_000);
    let edits = [
        ("\"nature\"", "\"decision\"", "line 4 & `A` & `decision`"),
        ("\"0.3\"", "\"0.5\"", "line 3 & version `0.5`"),
        ("<PROPERTY>x = 1</PROPERTY>", "<OBS>on</OBS>", "line 7 & <OBS> is not supported"),
        ("</NETWORK>", "</NETWORK><NETWORK/>", "only one <NETWORK>"),
        ("<FOR>A</FOR>", "<FOR>A</FOR><GIVEN>C</GIVEN>", "needs 4 entries & has 2"),
        ("<FOR>A</FOR><TABLE>", "<FOR>A</FOR><GIVEN>C</GIVEN><TABLE>1 0 ", "cycle & A & C"),
        ("<FOR>B", "<FOR>A", "line 8 & two <DEFINITION>"),
        ("<GIVEN>B", "<GIVEN>b", "line 9 & no variable `b`"),
        ("0.125", "0,125", "line 11 & `0,125`"),
        ("0.125", "0.5", "(A = yes, B = a/b) & 1.375"),
        ("&lt;", "&less;", "line 5 & less"),
        ("<FOR>A</FOR>", "<FOR>A</FOR> 0.5", "line 6 & text `0.5`"),
        ("<PROPERTY>", &deep, "limit of 200"),
    ];
    assert_edits_refused(XMLBIF, Format::XmlBif, &edits);
    assert_refused(parse_model(XDSL, Format::XmlBif), "must end in .xdsl");
}

#[test]
fn hugin_faults_are_named() {
    let edits = [
        ("node A", "continuous node A", "line 2 & `A` & `continuous`"),
        ("node A", "decision A", "`A` & `decision`"),
        ("node B", "function B", "`B` & `function`"),
        ("net {", "class Pump {", "`Pump` & `class`"),
        ("data = ( 33 33 33 )", "model_data = (Binomial (2, 0.5))", "line 6 & `B` & `model_data`"),
        ("(C | A B)", "(C A | B)", "line 7 & only child"),
        ("(2 0)", "(0 0)", "(A = no, B = 5-12) & sums to 0"),
        ("(1 3) (2 0)", "(1 3 2) (0)", "line 8 & needs 2 entries & has 3"),
        ("(2 0)", "(2 -1)", "line 8 & negative"),
        ("potential (A |) { }", "", "line 2 & `A` has no `potential`"),
        ("label = \"\";", "label = \"\"", "line 3 & expected `;`"),
        ("subtype = label", "states = ()", "line 5 & twice"),
    ];
    assert_edits_refused(HUGIN, Format::Hugin, &edits);
}

#[test]
fn xdsl_faults_are_named() {
    let edits = [
        ("</nodes>", "<utility id=\"Gain\"/></nodes>", "line 10 & `Gain` & <utility>"),
        ("</nodes>", "<noisyadder id=\"Sum\"/></nodes>", "`Sum` & <noisyadder>"),
        ("</nodes>", "</nodes><dynamic numslices=\"3\"/>", "<dynamic> is not supported"),
        ("id=\"A\"", "id=\"A\" dynamic=\"plate\"", "line 2 & `A` & dynamic"),
        ("y x y", "y z y", "line 6 & no state `z`"),
        ("y x y", "y x", "needs 3 resulting states & has 2"),
        ("2 0 1 1 0", "2 0 2 1 0", "line 8 & `B` on `N` & 0 to 2"),
        ("2 0 1 1 0", "2 0 1", "needs 5 strengths"),
        ("0.01 0.04 0.95", "", "line 9 & needs 18 parameters & has 15"),
        ("0.01 0.04 0.95", "0.1 0.4 0.95", "distribution 6 of `N` & 1.45"),
    ];
    assert_edits_refused(XDSL, Format::Xdsl, &edits);
}

#[test]
fn a_table_that_is_too_large_to_imply_is_refused_before_it_is_made() {
    let names: Vec<_> = (0..40).map(|parent| format!("p{parent}")).collect();
    let states = r#"<state id="a"/><state id="b"/>"#;
    let node = |name| format!(r#"<cpt id="{name}">{states}<probabilities>1 0</probabilities></cpt>"#);
    let (parents, listed) = (names.iter().map(node).collect::<String>(), names.join(" "));
    let text = format!(
        r#"<smile><nodes>{parents}<noisymax id="N">{states}<parents>{listed}</parents></noisymax></nodes></smile>"#
    );
    assert_refused(parse_model(&text, Format::Xdsl), "`N` & limit of 67108864");
}

#[test]
fn what_a_format_of_tables_cannot_hold_is_refused() {
    let written = |text, from, to| format_model(&parse_model(text, from).unwrap(), to);
    assert_refused(written(uai::SAMPLE, Format::Uai, Format::Bif), "only Bayesian networks & .uai");
    assert_refused(written("BAYES 1 2 1 1 0 2 0.5 0.499", Format::Uai, Format::XmlBif), "sums to 0.999");
    assert_refused(written("BAYES 2 1 1 2 2 0 1 2 1 0 1 1 1 1", Format::Uai, Format::Bif), "cycle");
    assert_refused(written("MARKOV 1 2 0", Format::Uai, Format::Bif), "`0` has no table");
    assert_refused(written("real x", Format::Language, Format::Uai), "only tables");
    assert_refused(written("MARKOV 1 1 1 1 0 1 -800", Format::UaiLogs, Format::Uai), "exp(-800) & .LG");
    let logs = written(costs::LOGS, Format::UaiLogs, Format::UaiLogs).unwrap();
    let [before, after] = [costs::LOGS, &logs].map(|text| parse_model(text, Format::UaiLogs).unwrap());
    assert_eq!(before.tables, after.tables);
}

/// Each variable has the two before it as parents, and the same states.
fn network(names: &[String], states: &[String], weights: &[f64]) -> Model {
    let (mut model, mut weights) = (Model::default(), weights.iter().cycle());
    for name in names {
        let domain = Domain::labelled(states.iter().map(String::as_str)).unwrap();
        let VarId(child) = model.variables.add(name, domain).unwrap();
        let scope: Vec<_> = (child.saturating_sub(2)..child).rev().chain([child]).map(VarId).collect();
        let mut values: Vec<_> =
            weights.by_ref().take(states.len().pow(scope.len() as u32)).copied().collect();
        for row in values.chunks_mut(states.len()) {
            row[0] += 1e-3;
            let sum: f64 = row.iter().sum();
            row.iter_mut().for_each(|entry| *entry /= sum);
        }
        model.add_table(&scope, &values).unwrap();
    }
    model
}

fn names() -> impl Strategy<Value = Vec<String>> {
    let name = r#"[a1é<>&;,|(){}/*#'\\\]-]{0,4}( ?[a"\n])?|table|default|property|\]\]>|&amp;"#;
    prop::collection::btree_set(name, 1..4).prop_map(Vec::from_iter)
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_network_is_read_back_as_it_was_or_a_name_is_refused(
        names in names(),
        states in names(),
        weights in prop::collection::vec(prop_oneof![Just(0.0), Just(1e-200), 0.0..1.0], 1..9),
    ) {
        let model = network(&names, &states, &weights);
        let all = || names.iter().chain(&states);
        for (format, is_refused) in [
            (Format::Bif, all().any(|name| name.contains(['"', '\n']))),
            (Format::XmlBif, all().any(|name| name.is_empty() || name.starts_with(' ') || name.contains('\n'))),
            (Format::Uai, false),
        ] {
            let written = format_model(&model, format);
            if is_refused {
                assert_refused(written, "cannot hold the name");
                continue;
            }
            let back = parse_model(&written.unwrap(), format).unwrap();
            prop_assert_eq!(back.tables.len(), model.tables.len());
            for (found, wanted) in back.tables.iter().zip(model.tables.iter()) {
                prop_assert_eq!(found.scope, wanted.scope);
                assert_close(found.values, wanted.values);
            }
            for id in model.variables.ids().filter(|_| format != Format::Uai) {
                prop_assert_eq!(back.variables.name(id), model.variables.name(id));
                prop_assert_eq!(back.variables.domain(id).list_states(), states.join(", "));
            }
        }
    }
}

#[test]
fn a_hugin_table_is_never_passed_over_or_read_across_its_nesting() {
    let nodes = r#"node A { states = ("a" "b"); } node B { states = ("x" "y" "z"); } node C { states = ("0" "1"); }
        potential (A) { } potential (B) { } potential (C | A B)"#;
    for (block, wanted) in [
        ("Data = (1 3);", "no attribute `Data`"),
        ("data = (((1 0)(1 0)) ((1 0)(0 1)) ((0 1)(0 1)));", "does not fit"),
    ] {
        let error =
            sumout_formats::parse_model(&format!("{nodes} {{ {block} }}"), Format::Hugin).unwrap_err();
        assert!(error.to_string().contains(wanted), "{error}");
    }
}

#[test]
fn a_byte_order_mark_that_is_left_in_xml_moves_nothing() {
    for (text, format) in [(XMLBIF, Format::XmlBif), (XDSL, Format::Xdsl)] {
        let marked = parse_model(&format!("\u{feff}\u{feff}{text}"), format).unwrap();
        assert_eq!(marked.tables, parse_model(text, format).unwrap().tables);
        assert_refused(parse_model("\u{feff}é<a/>", format), "line 1 & `é`");
    }
}

#[test]
fn a_noisy_parent_of_one_state_acts_as_a_leak() {
    let text = r#"<smile><nodes>
        <cpt id="p"><state id="on"/><state id="off"/><probabilities>0.5 0.5</probabilities></cpt>
        <cpt id="q"><state id="on"/><probabilities>1</probabilities></cpt>
        <noisymax id="c"><state id="y"/><state id="n"/><parents>p q</parents><strengths>0 1 0</strengths>
        <parameters>0.5 0.5 0 1 0.25 0.75 0 1</parameters></noisymax></nodes></smile>"#;
    let model = parse_model(text, Format::Xdsl).unwrap();
    assert_eq!(model.tables.iter().last().unwrap().values, [0.625, 0.375, 0.25, 0.75]);
}
