//! Data files, as PSL wants them and as people save them.

use sumout_model::Result;
use sumout_psl::Grounding;

use crate::{assert_refused, forms, ground_files};

/// Grounds `P(...) -> X('x')` over a data file.
fn read(name: &str, types: &[&str], text: &str) -> Result<Grounding> {
    let arguments = ["'ann'", "'7'"][..types.len()].join(", ");
    let config = format!(
        r#"{{"rules": ["1: P({arguments}) + P({}) <= X('x')"],
            "predicates": {{"P": {{"types": {types:?}, "observations": [{name:?}]}}, "X/1": {{"targets": [["x"]]}}}}}}"#,
        ["+A", "+B"][..types.len()].join(", ")
    );
    ground_files(&[("c.json", &config), (name, text)])
}

const PAIR: &[&str] = &["String", "Integer"];

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    for text in [
        "ann\t7\t0.25\nBob, Jr.\t8\t0\n",
        "\u{feff}ann\t7\t0.25\r\n\r\n\t\t\r\nBob\t8\t0",
        "ann\t7\t0.25\rBob\t8\t0\r",
        " ann \t 07 \t 2.5e-1 \t\nBob\t8.0\tFALSE\n",
        "name\tid\tvalue\nann\t7\t0.25\nBob\t8\t0\n",
        "\"ann\"\t7\t0,25\n\"Bob\"\t8\t0\n",
        "ann,7,0.25\n,,\n\"Bob, \"\"Jr.\"\"\",8,0\n",
        "name;id;value\nann;7;0,25\nBob;8;0\n",
        "ann  7  0.25\nBob  8  0\n",
    ] {
        let grounding = read("p.txt", PAIR, text).unwrap();
        assert_eq!(forms(&grounding), ["0.5 -1 X(x)"], "{text:?}");
        assert_eq!(grounding.warnings.len(), usize::from(text.starts_with("name")));
    }
    assert_eq!(forms(&read("p.csv", &["String"], "ann,0.25\nBob,0\n").unwrap()), ["0.5 -1 X(x)"]);
    assert_eq!(forms(&read("p.txt", &["String"], "ann\n\"ann\"\nRoom 1\n").unwrap()), ["4 -1 X(x)"]);
    assert!(read("p.txt", PAIR, "\n").unwrap().warnings[0].ends_with("p.txt: the file lists no atoms"));
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_with_its_line() {
    for (types, text, wanted) in [
        (PAIR, "ann\t7\n\nbob\t8\t0.5\n", "p.txt, line 3 & line 1 has 2 columns"),
        (PAIR, "People\nann\t7\t0.5\n", "line 1 & expected 2 columns"),
        (PAIR, "ann\t7\t0.5\nbob\t8\t50%\n", "line 2 & from 0 to 1 & `50%`"),
        (PAIR, "ann\t7\tNaN\nbob\t8\t1\n", "line 1 & `NaN`"),
        (PAIR, "ann\t7\nann\t007\n", "line 2 & listed twice"),
        (PAIR, "ann\t7.5\n", "line 1 & whole number"),
        (PAIR, "ann\t7\nb\u{fffd}b\t8\n", "line 2 & UTF-8"),
        (&["String"], "ann,0.25\nbob,1\n", "line 1 & could be one constant"),
        (&["String"], "ann\tNA\nbob\t1\n", "line 1 & `NA`"),
        (&["String"], "ann\t#N/A\nbob\t1\n", "line 1 & `#N/A`"),
        (&["String"], "ann\tabout 0.5\nbob\t1\n", "line 1 & `about 0.5`"),
    ] {
        assert_refused(read("p.txt", types, text), wanted);
    }
}
