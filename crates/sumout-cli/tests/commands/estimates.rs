//! Estimates on the command line: their fields, the time limit, and the options that rule them out.

use std::process::{Command, Output};

use serde_json::{Value, json};

/// The probability that is asked for is 2/7.
fn ask(method: &str, options: &[&str]) -> Output {
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/triangle.wmi");
    let mut command = Command::new(env!("CARGO_BIN_EXE_sumout"));
    command.args(["prob", model, "a", "--json", "--method", method]).args(options).output().unwrap()
}

#[test]
fn an_estimate_has_errors_and_diagnostics_and_survives_the_time_limit() {
    for method in ["grid", "sampling"] {
        let limited = ["--precision", "1e-12", "--time-limit", "2"];
        for (options, most_error, warnings) in [(&[][..], 1e-3, 0), (&limited, 1e-2, 1)] {
            let answer: Value = serde_json::from_slice(&ask(method, options).stdout).unwrap();
            let [value, error] =
                ["value", "std_error"].map(|key| answer["results"][0][key].as_f64().unwrap());
            assert!(error <= most_error && (value - 2.0 / 7.0).abs() < 5.0 * error, "{answer}");
            assert_eq!((&answer["method"], &answer["guarantee"]), (&json!(method), &json!("estimate")));
            assert!(answer["diagnostics"]["effective_sample_size"].as_f64() > Some(100.0));
            assert_eq!(answer["warnings"].as_array().unwrap().len(), warnings);
        }
        assert_eq!(ask(method, &["--exact"]).status.code(), Some(3));
        assert_eq!(ask(method, &["--precision", "0"]).status.code(), Some(2));
    }
}

#[test]
fn each_atom_of_a_hinge_loss_model_has_its_own_accuracy() {
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/reviews.yaml");
    let ask = |words: &[&str]| -> Value {
        let output = Command::new(env!("CARGO_BIN_EXE_sumout")).args(words).args([model, "--json"]).output();
        serde_json::from_slice(&output.unwrap().stdout).unwrap()
    };
    let (exact, sampled, best) =
        (ask(&["marginals"]), ask(&["marginals", "--method", "sampling"]), ask(&["map"]));
    assert!(exact["log_z"].is_f64() && sampled["log_z"].is_null());
    assert!(
        best["gap"].as_f64().unwrap() <= 1e-6
            && best["energy"].as_f64() == best["log_score"].as_f64().map(|log| -log)
    );
    for (name, exact) in exact["marginals"].as_object().unwrap() {
        let own = &sampled["marginals"][name];
        let [mean, error, size, r_hat] =
            ["mean", "std_error", "effective_sample_size", "r_hat"].map(|key| own[key].as_f64().unwrap());
        assert_eq!((&exact["guarantee"], &own["guarantee"]), (&json!("exact"), &json!("estimate")));
        assert!(
            (mean - exact["mean"].as_f64().unwrap()).abs() < 5.0 * error
                && error <= 0.01
                && size >= 200.0
                && r_hat <= 1.05
        );
        assert!(exact.get("std_error").is_none() && best["assignment"][name].is_f64());
    }
}
