//! The rule language, and what each kind of rule grounds to.

use std::time::Duration;

use sumout_model::{Budget, Bytes};
use sumout_psl::{MAX_ATOMS, MAX_NESTING, Phase};

use crate::{assert_forms, assert_refused, forms, ground, project};

const PAIR: &str = "P a b=0.7, P a a, X a?, X b?";

#[test]
fn all_spellings_of_a_clause_mean_the_same() {
    for rule in [
        "2: P(A, B) & X(A) & (A != B) -> X(B) ^2",
        "2.0 : p(a,b) && x(a) && a ~= b >> !!x(b)^2",
        "20e-1: X(B) <- (P(A, B) & X(A)) & (A - B) ^2 // the end",
        "2: X(B) << /* why */ P(A, B) # so\n & X(A) & A % B ^2",
        "2: ~P($A, _b) | !(X($A)) || X(_b) | $A == _b ^2",
        "2: P(A, B) & X(A) & (A ^ B) & A == 'a' & !(B == \"a\") -> X(B) ^2",
        "2: P(A, B) + X(A) - 1 + (A != B) <= X(B) ^2",
    ] {
        let grounding = assert_forms(rule, PAIR, &["-0.3 +1 X(a) -1 X(b) ^2"]);
        assert_eq!((grounding.rules[0].weight, grounding.ground_rules()), (Some(2.0), 1));
    }
}

#[test]
fn rules_end_where_the_next_can_start() {
    let text = "1: X('a') = 0.5\nX('b') <= 0.9. 2: X('a') <= X('b')\n-1 * X('a') <= -0.1 . -3: !X(A) ^1 4: X('a') <= 0.5 X('b')";
    let grounding = ground(project(text, PAIR)).unwrap();
    let rules: Vec<_> = grounding.rules.iter().map(|rule| (rule.weight, &*rule.text)).collect();
    let wanted = [
        (Some(1.0), "X('a') = 0.5"),
        (None, "X('b') <= 0.9."),
        (Some(2.0), "X('a') <= X('b')"),
        (None, "-1 * X('a') <= -0.1 ."),
        (Some(-3.0), "!X(A) ^1"),
        (Some(4.0), "X('a') <= 0.5 X('b')"),
    ];
    assert_eq!(rules, wanted);
    assert_eq!(
        grounding.model.parameters.keys().map(|name| &**name).collect::<Vec<_>>(),
        ["w1", "w3", "w5", "w6"]
    );
}

#[test]
fn written_rules_and_ground_rules_read_back() {
    let mut original =
        project("1: P(A, B) -> X(B) ^2\n3: X(+A) / |A| = 0.3 {A: P('a', A)}\nX(+A) = 1 .", PAIR).unwrap();
    original.set_weight(0, 1.25e-7).unwrap();
    assert_refused(original.set_weight(2, 1.0), "no weight");
    let (text, grounding) = (original.rule_text(Phase::Infer), ground(Ok(original)).unwrap());
    assert!(text.starts_with("0.000000125: P(A, B)"));
    assert_eq!(ground(project(&text, PAIR)).unwrap().rules, grounding.rules);
    let mut dump = Vec::new();
    grounding.print_ground_rules(&mut dump).unwrap();
    assert_eq!(forms(&ground(project(str::from_utf8(&dump).unwrap(), PAIR)).unwrap()), forms(&grounding));
}

#[test]
fn ground_rules_are_counted_as_psl_counts_them() {
    let atoms = "P a=0.2, P b=0, P c=0.00005, Q a=0.3, Q b, X a?, X b?, X c?, Y a?, Y b=1, Y c=0.4";
    let cases: [(&str, u64, &[&str]); 9] = [
        ("1: P(A) -> X(A)", 1, &["0.2 -1 X(a)"]),
        ("1: X(A) -> Y(A)", 2, &["0 +1 X(a) -1 Y(a)", "-0.4 +1 X(c)"]),
        ("1: X(A) -> Q(A)", 2, &["-0.3 +1 X(a)", "0 +1 X(c)"]),
        ("1: P(A) & Q(A) & X(A) -> Y(A)", 1, &[]),
        ("1: X(A) & Q(A) -> X(A)", 0, &[]),
        ("1: X(A) & X(A) & Q(A) -> !Y(A)", 2, &["-2.7 +2 X(a) +1 Y(a)", "-1 +2 X(b)"]),
        ("1: X('a') = 0", 1, &["0 +1 X(a)"]),
        ("1: X(A) + 0 * Q(A) = 0", 4, &["0 +1 X(a)", "0 +1 X(b)"]),
        ("Y(A) = 0.4 .", 1, &["-0.4 +1 Y(a) = 0"]),
    ];
    for (rule, count, wanted) in cases {
        assert_eq!(assert_forms(rule, atoms, wanted).ground_rules(), count, "{rule}");
    }
}

#[test]
fn sums_count_the_unlisted_atoms_of_closed_predicates_only() {
    let atoms = "W a p=0.5, W a q=0.1, W b r=0.9, F q, F r, S a p?, S a q?, S b r?, X a?";
    for (rule, wanted) in [
        ("X(A) = W(A, +B) / |B| .", "-0.2 +1 X(a) = 0"),
        ("X(A) = W(A, +B) / |B| . {B: W(A, B)}", "-0.3 +1 X(a) = 0"),
        ("X(A) = W(A, +B) / |B| . {B: F(B)}", "-0.05 +1 X(a) = 0"),
        ("X(A) = W('a', +B) / |B| .", "-0.3 +1 X(a) = 0"),
        ("X(A) = W(+B, +C) / |B| .", "-0.25 +1 X(a) = 0"),
        ("X(A) = S(A, +B) / |B| .", "0 -0.5 S(a,p) -0.5 S(a,q) +1 X(a) = 0"),
        ("|B| X(A) = S(+B, +C) . {C: !F(C) | C == 'r'}", "0 -1 S(a,p) -1 S(b,r) +2 X(a) = 0"),
        ("X(A) = 0.5 + S(A, +B) / @Max[1, |B|] . {B: B == 'r'}", "-0.5 +1 X(a) = 0"),
        ("X(A) <= @Min(0.1 * (|B| + 1), 4 / 2) + 0 * S(A, +B) .", "-0.3 +1 X(a) <= 0"),
    ] {
        assert_forms(rule, atoms, &[wanted]);
    }
    assert_refused(
        ground(project("X(A) = S(A, +B) / |B| . {B: B == 'r'}", atoms)),
        "divides by zero & A is `a`",
    );
}

#[test]
fn integers_sort_by_value_and_texts_by_letter() {
    let program = || project("1: X(A) & X(B) & (A % B) -> !X(A) ^2", "X 9?, X 010?").unwrap();
    assert_eq!(forms(&ground(Ok(program())).unwrap()), ["-2 +1 X(9) +2 X(010) ^2"]);
    let mut numbered = program();
    numbered.set_option("runtime.db.intids", "true");
    assert_eq!(forms(&ground(Ok(numbered)).unwrap()), ["-2 +2 X(9) +1 X(10) ^2"]);
}

#[test]
fn what_is_left_out_is_reported() {
    let warnings = |rule, atoms| ground(project(rule, atoms)).unwrap().warnings.join("\n");
    assert!(
        warnings("1: !X(A) 1: P(A) -> X(A)", "P a=0, X a?").ends_with("`P(A) -> X(A)` grounds to nothing")
    );
    assert!(
        warnings("P(A) -> X(A) .", "P a, P b, X a?, X b=0.5")
            .contains("break the hard rule `P(A) -> X(A) .` where A is `b`")
    );
    let mut program = project("1: P(A) -> X(A)", "P a, P b, X a?").unwrap();
    assert_refused(ground(Ok(program.clone())), "X('b') is neither & `P(A) -> X(A)`");
    program.set_option("pam.throw", "false");
    let grounding = ground(Ok(program)).unwrap();
    assert!(grounding.warnings[0].starts_with("X('b')") && forms(&grounding) == ["1 -1 X(a)"]);
}

#[test]
fn bad_rules_are_refused_with_their_cause() {
    let nested = format!("1: {}!X(A){}", "(".repeat(100 * MAX_NESTING), ")".repeat(100 * MAX_NESTING));
    let long = format!("1: {}", vec!["!X(A)"; MAX_ATOMS + 1].join(" | "));
    for (rule, wanted) in [
        ("1: !X(7)", "constant in quotes & `7`"),
        (".5: !X(A)", "digit before its point"),
        ("1: !X(A) ^ 2", "without a space"),
        ("1: !X(A) ^3", "exponent"),
        ("!X(A)", "full stop"),
        ("1: !X(A) .", "not both"),
        ("1: X(A) < 1", "strict"),
        ("1: X(A) + X(B)", "relation"),
        ("1: !(P(A, B) & X(A))", "single atom"),
        ("1: X(A) -> X(A) & X(A)", "body of an implication"),
        ("1: X(A) | X(A) -> X(A)", "one rule for each"),
        ("1: X(A)", "`A` must also be"),
        ("1: !X('a')", "needs a variable"),
        ("1: !X(+A)", "arithmetic"),
        ("1: 2 * (X(A) + X(B)) <= 1", "cannot be multiplied"),
        ("1: X(A) * X(B) <= 1", "linear"),
        ("1: -X(A) <= 1", "-1 * X(A)"),
        ("1: X(A) / (1 - 1) <= 1", "divides by zero"),
        ("1e999: !X(A)", "too large"),
        ("1: 1 <= 2", "needs an atom"),
        ("1: X(+A) + P(A, B) <= 1", "only once"),
        ("1: X(A) / |A| <= 1", "no sum"),
        ("1: P(A, +B) <= X(A) {B: X(B)}", "closed"),
        ("1: P(A, +B) <= X(A) {B: P(B, C)}", "`C` is in no atom"),
        ("1: !X(A) {A: P(A, A)}", "filters"),
        ("1: !X(A, B)", "1 arguments & has 2"),
        ("1: !X(A)\n1: !Y(A)", "line 2 & `Y` is not declared"),
        ("1: !X(A)\n\n1: X('a) = 1", "line 3 & not closed"),
        ("1: !X(A) /* ", "not closed"),
        ("# none", "no rules"),
        (&nested, "limit"),
        (&long, "limit"),
    ] {
        assert_refused(ground(project(rule, PAIR)), wanted);
    }
}

#[test]
fn a_vast_grounding_is_refused_within_the_limits() {
    let atoms: Vec<_> = (0..2000).map(|constant| format!("X {constant}?")).collect();
    let limited = |rule, seconds, bytes| {
        let budget = Budget::new(Duration::from_secs_f64(seconds), Bytes(bytes), 0, Default::default());
        project(rule, &atoms.join(","))?.ground(Phase::Infer, &budget).map(drop)
    };
    assert_refused(
        limited("1: X(A) & X(B) & X(C) -> !X(D)", 100.0, 3e6),
        "will not fit & 3.0 MB & X(A) & X(B)",
    );
    assert_refused(limited("1: X(A) & X(B) & X(C) & X(D) -> X(D)", 0.1, 3e6), "time limit");
}

#[test]
fn rounded_observations_that_just_miss_a_hard_rule_ease_it() {
    let eased = |rule, third: f64, wanted| {
        let atoms = format!("S a p={third}, S a q={third}, S a r={third}, S a s?");
        let warnings = assert_forms(rule, &atoms, &[wanted]).warnings;
        warnings.iter().any(|warning| warning.contains("taken for rounding"))
    };
    assert!(eased("S(A, +B) = 1 .", 0.333334, "0 +1 S(a,s) = 0"));
    assert!(eased("100 * S(A, +B) <= 100 .", 0.334, "0 +100 S(a,s) <= 0"));
    assert!(eased("S(A, +B) = 2 .", 0.333, "-1 +1 S(a,s) = 0"));
    assert!(!eased("S(A, +B) = 1 .", 0.333, "-0.001 +1 S(a,s) = 0"));
    assert!(!eased("S(A, +B) = 1 .", 0.34, "0.02 +1 S(a,s) = 0"));
    assert!(!eased("1: S(A, +B) <= 1", 0.334, "0.002 +1 S(a,s)"));
    assert!(!eased("S(A, 's') >= 1.001 .", 0.5, "1.001 -1 S(a,s) <= 0"));
}

#[test]
fn the_arguments_of_a_predicate_are_limited() {
    let declared =
        |arity| sumout_psl::Project::default().add_predicate(sumout_psl::Predicate::new("X", arity));
    assert_eq!(declared(64), Ok(()));
    assert_refused(declared(65), "from 1 to 64");
}
