//! Where PSL 2.4 departs from a program as it is written, sumout does not. The solver's share of these is tested with
//! the `sumout` crate.

use sumout_model::to_f64;

use crate::evaluators::figures;
use crate::{assert_forms, ground, project};

#[test]
fn neighbouring_numbers_stay_apart() {
    assert_forms("1: 0.25 + 0.5 * X(A) <= 0.5", "X a?", &["-0.25 +0.5 X(a)"]);
    assert_forms("1: X(A) / 2 + 0.25 <= 0.5", "X a?", &["-0.25 +0.5 X(a)"]);
    assert_forms("1: X(A) - 0.25 + 0.5 <= 0.5", "X a?", &["-0.25 +1 X(a)"]);
}

#[test]
fn a_bound_on_one_atom_is_kept_unless_its_range_implies_it() {
    assert_eq!(assert_forms("2 * X(A) <= 1 .", "X a?", &["-1 +2 X(a) <= 0"]).ground_rules(), 1);
    assert_eq!(assert_forms("2 * X(A) <= 2 .", "X a?", &[]).ground_rules(), 0);
}

#[test]
fn a_filter_with_alternatives_is_one_sum_over_their_union() {
    let atoms = "F p, F q, G q, G r, S a p?, S a q?, S a r?, S a s?";
    assert_forms("S(A, +B) = 1 . {B: F(B) | G(B)}", atoms, &["-1 +1 S(a,p) +1 S(a,q) +1 S(a,r) = 0"]);
}

#[test]
fn a_target_on_both_sides_of_an_arithmetic_rule_is_kept() {
    assert_forms("9: 2 * X(A) - X(B) >= 0.9", "X a?", &["0.9 -1 X(a)"]);
    assert_forms("9: X(A) - X(B) >= 0.9", "X a?", &["0.9"]);
}

/// The first count is that of the terms that PSL 2.4 optimises. The second is of those that it drops, though they can
/// be violated.
#[test]
fn where_a_target_cancels_the_count_is_psls_and_what_it_drops() {
    for (rule, terms, dropped) in [
        ("1: X(A) - X(B) <= 0", 6, 0),
        ("1: X(A) - X(B) = 0", 12, 0),
        ("X(A) - X(B) <= 0 .", 9, 0),
        ("X(A) - X(B) = 0 .", 9, 0),
        ("1: X(A) - X(B) + P(A) <= 0.9", 4, 0),
        ("1: X(A) - X(B) + P(A) <= 0.7", 4, 1),
        ("1: X(A) - X(B) >= 0.5", 6, 3),
    ] {
        let grounding = ground(project(rule, "P a=0.8, P b=0.6, X a?, X b?, X c?")).unwrap();
        assert_eq!(grounding.ground_rules(), terms + dropped, "{rule}");
    }
}

#[test]
fn a_repeated_rule_counts_again() {
    let grounding = assert_forms("1: H(A) -> X(A)  3: !H(A) | X(A)", "H a, X a?", &["1 -1 X(a)"; 2]);
    assert_eq!(grounding.model.parameters.values().map(to_f64).collect::<Vec<_>>(), [1.0, 3.0]);
}

#[test]
fn negative_weights_stay_as_written() {
    let grounding = ground(project("-2: !X(A)  -0.5: X(A) >= 1", "X a?")).unwrap();
    assert_eq!(grounding.model.parameters.values().map(to_f64).collect::<Vec<_>>(), [-2.0, -0.5]);
}

#[test]
fn a_repeated_atom_and_an_escaped_quote_are_read() {
    assert_forms("1: 2 * X(A) - X(A) >= 0.5", "X a?", &["0.5 -1 X(a)"]);
    assert_forms(r"1: X(A) & A == 'it\'s' -> !X(A)", "X it's?, X its?", &["-1 +2 X(it's)"]);
}

#[test]
fn a_target_in_no_rule_is_pointed_out() {
    let grounding = assert_forms("1: H(A) -> X(A)", "H a, X a?, X b?", &["1 -1 X(a)"]);
    assert!(grounding.warnings[0].ends_with(": 1, such as X(b)"), "{:?}", grounding.warnings);
}

#[test]
fn the_negative_class_is_ranked_from_below() {
    let atoms = "X a?1, X b?1, X c?0, X d?0";
    assert_eq!(figures("AUCEvaluator", &[], atoms, &[0.9, 0.8, 0.2, 0.1]), [1.0, 1.0, 1.0]);
    assert!(figures("AUCEvaluator", &[], atoms, &[0.1, 0.2, 0.8, 0.9])[2] < 0.5);
}
