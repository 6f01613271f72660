//! Runtime configs in JSON and YAML, and the older pair of files.

use sumout_model::Budget;
use sumout_psl::{Phase, Project, is_config};

use crate::{assert_refused, folder, forms, ground, ground_files};

const JSON: &str = r#"{
    // A comment,
    'options': {"runtime.db.intids": true, "admmreasoner.stepsize": +01.5, }, # another,
    "rules": [/* and a
        third */ "2: Seen(A) \u0026 Seen('+07') -> Likes(A, \"no\") ^2",],
    "learn": {"rules": "more.psl"},
    "predicates": {
        "Seen/1": {"observations": {"all": [[007, 0.5]], "learn": [["8"]], "infer": ["seen.txt"]}},
        "Likes": {"types": ["UniqueIntID", "String"], "targets": [[7, "no"], [8, "no"]]}
    }
}"#;

const YAML: &str = "
options: {runtime.db.intids: true}
rules:
  - 2: Seen(A) & Seen('7') -> Likes(A, 'no') ^2
predicates:
  Seen:
    arity: 1
    observations: [[7, 0.5], seen.txt]
  Likes/2:
    types: [Long, UniqueStringID]
    targets: &all [[7, no], [8, no]]
    truth: *all
";

const DATA: &str = "
predicates:
  Seen/1: closed
  Likes:
    - open
    - types: [UniqueStringID, UniqueStringID]
    - block
observations:
  Seen : [seen.txt, first.txt]
targets:
  likes: likes.txt
";

const FILES: [(&str, &str); 5] = [
    ("seen.txt", "8\t0.9\n"),
    ("first.txt", "7\t0.5\n"),
    ("likes.txt", "7\tno\n8\tno\n"),
    ("more.psl", "1: !Likes(A, B)"),
    ("old.psl", "2: Seen(A) & Seen('7') -> Likes(A, 'no') ^2"),
];

#[test]
fn all_formats_give_the_same_model() {
    for config in [("new.json", JSON), ("new.yaml", YAML), ("old.data", DATA)] {
        let grounding = ground_files(&[&[config], &FILES[..]].concat()).unwrap();
        assert_eq!(forms(&grounding), ["0.4 -1 LIKES(8,no) ^2"], "{}", config.0);
    }
}

#[test]
fn a_phase_sees_its_own_rules_and_data() {
    let folder = folder(&[&[("new.json", JSON), ("old.data", DATA)], &FILES[..]].concat());
    let runs = |project: &Project| [Phase::Learn, Phase::Infer].map(|phase| project.runs(phase).unwrap());
    let new = Project::read(&folder.path().join("new.json")).unwrap();
    let learning = new.ground(Phase::Learn, &Budget::unlimited()).unwrap();
    assert_eq!(forms(&learning), ["0.5 -1 LIKES(8,no) ^2", "0 +1 LIKES(7,no)", "0 +1 LIKES(8,no)"]);
    let mut old = Project::read(&folder.path().join("old.psl")).unwrap();
    assert_eq!([runs(&new), runs(&old)], [[true, true], [false, true]]);
    old.set_option("runtime.learn", "true");
    assert_eq!(runs(&old), [true, false]);
    assert_eq!(old.destinations().unwrap().learned_rules, Some(folder.path().join("old-learned.psl")));

    old.set_option("runtime.learn.method", "org.linqs.psl.application.learning.weight.search.Hyperband");
    assert!(old.check_methods().unwrap()[0].ends_with("not by Hyperband"));
    old.set_option("runtime.learn.method", "my.Learner");
    assert_refused(old.check_methods(), "Java class `Learner`");
    old.set_option("runtime.learn", "maybe");
    assert_refused(old.runs(Phase::Learn), "true or false & `maybe`");
}

#[test]
fn a_config_is_told_from_density_json() {
    assert!(is_config(JSON) && is_config(r#"{"options": {"domain": 1}, "predicates":"#));
    assert!(!is_config(r#"{"domain": [], "rules": []}"#) && !is_config("[") && !is_config("{}"));
}

#[test]
fn faults_are_refused_with_their_line() {
    let deep = "[".repeat(100_000);
    let laughs: String = (1..40).map(|at| format!("k{at}: &a{at} [*a{0}, *a{0}]\n", at - 1)).collect();
    let laughs = format!("k0: &a0 {}\n{laughs}rules:", "ha".repeat(1000));
    for (name, text, old, new, wanted) in [
        ("c.json", JSON, "\"predicates\"", "\"predicate\"", "c.json, line 7 & did you mean `predicates`"),
        ("c.json", JSON, "\"learn\": {", "\"rules\": {", "line 6 & twice"),
        ("c.json", JSON, "psl\"},", "psl\"}", "line 7 & expected `,` or `}`"),
        ("c.json", JSON, "->", "=>", "c.json, line 5 & strict"),
        ("c.json", JSON, "2: Seen", "2: Seem", "c.json, line 5 & `Seem` & did you mean `Seen`"),
        ("c.json", JSON, "'+07'", "'x'", "line 5 & whole number & `x`"),
        ("c.json", JSON, "Likes(A, \\\"no\\\")", "Likes(A, A)", "line 5 & both a whole number and a text"),
        ("c.json", JSON, "0.5]", "1.5]", "line 8 & from 0 to 1"),
        ("c.json", JSON, "[8, \"no\"]", "[7, \"no\"]", "c.json, line 9 & LIKES('7', 'no') is listed twice"),
        ("c.json", JSON, "[8, \"no\"]", "[8]", "line 9 & expected 2 columns"),
        ("c.json", JSON, "Seen/1", "Seen", "line 8 & needs an arity"),
        ("c.json", JSON, "\"Likes\"", "\"Likes/3\"", "line 9 & both 3 and 2"),
        ("c.json", JSON, "\"Likes\"", "\"../x\"", "line 9 & arity"),
        ("c.json", JSON, "\"Likes\"", "\"seen\"", "line 9 & declared twice"),
        ("c.json", JSON, "\"String\"", "\"Date\"", "line 9 & `Date`"),
        ("c.json", JSON, "seen.txt", "gone.txt", "gone.txt & cannot read"),
        (
            "c.json",
            JSON,
            "\"types\"",
            "\"function\": \"my.Similarity\", \"types\"",
            "line 9 & Java class `my.Similarity`",
        ),
        ("c.json", JSON, "\"types\"", "\"type\": \"DeepPredicate\", \"types\"", "Java class `DeepPredicate`"),
        ("c.json", JSON, "\"targets\"", "\"truth\"", "no predicate has targets"),
        ("c.json", JSON, "true", &deep, "line 3 & limit"),
        ("c.yaml", YAML, "true", &deep, "line 2"),
        ("c.yaml", YAML, "rules:", &laughs, "aliases & limit"),
        ("c.yaml", YAML, "    arity: 1", "    arity: 1\n   bad", "malformed YAML"),
        ("c.yaml", YAML, "truth:", "observations:", "c.yaml, line 11 & both observed and a target"),
        ("old.data", DATA, "- open", "- closed", "line 11 & declared `closed`"),
        ("old.data", DATA, "    - open\n", "", "line 4 & `open` or `closed`"),
    ] {
        assert!(text.contains(old), "{old}");
        assert_refused(ground_files(&[&[(name, &*text.replacen(old, new, 1))], &FILES[..]].concat()), wanted);
    }
}

#[test]
fn atoms_with_commas_keep_distinct_names_and_are_written_as_data() {
    let config =
        r#"{"rules": ["1: !X(A, B)"], "predicates": {"x/2": {"targets": [["a,b", "c"], ["a", "b,c"]]}}}"#;
    let grounding = ground(Project::from_json(config, "c.json".as_ref())).unwrap();
    assert_eq!(forms(&grounding), ["0 +1 X(a,b,c)", "0 +1 X('a', 'b,c')"]);
    let folder = folder(&[]);
    let written = grounding.write_values(&folder.path().join("out"), &[0.25, 1.0]).unwrap();
    assert_eq!(written, [folder.path().join("out/X.txt")]);
    assert_eq!(std::fs::read_to_string(&written[0]).unwrap(), "a,b\tc\t0.25\na\tb,c\t1.0\n");
}
