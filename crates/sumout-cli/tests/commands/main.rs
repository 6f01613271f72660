//! The binary, run as a user runs it: on the project's examples, and on bad input.

#[cfg(unix)]
mod docs;
mod estimates;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder that holds the examples, and any files that a test adds.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for example in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")).unwrap() {
            let example = example.unwrap();
            fs::copy(example.path(), folder.0.path().join(example.file_name())).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn with(self, name: &str, content: &str) -> Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sumout"));
        command.current_dir(&self.0).args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    fn text(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        let answer = self.any_json(arguments);
        assert_eq!(answer["guarantee"], "exact");
        answer
    }

    fn any_json(&self, arguments: &str) -> Value {
        let answer: Value = serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap();
        assert!(["read", "plan", "solve"].iter().all(|stage| answer["seconds"][stage].as_f64() >= Some(0.0)));
        answer
    }

    #[track_caller]
    fn assert_fails(&self, arguments: &str, status: i32, wanted: &str) {
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(wanted), "{arguments}: {message}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{arguments}");
    }
}

/// The sums here have a few hundred terms at most, so rounding stays far below this tolerance.
#[track_caller]
fn assert_close(found: &Value, wanted: f64) {
    assert!((found.as_f64().unwrap() - wanted).abs() < 1e-12, "{found}, not {wanted}");
}

/// A UAI model of Boolean variables, with the same table on each edge.
fn pairwise(variables: usize, edges: impl Iterator<Item = (usize, usize)>) -> String {
    let scopes: Vec<_> = edges.map(|(one, other)| format!("2 {one} {other}\n")).collect();
    let (states, tables) = ("2 ".repeat(variables), "4 1 2 3 5\n".repeat(scopes.len()));
    format!("MARKOV {variables}\n{states}\n{}\n{}{tables}", scopes.len(), scopes.concat())
}

#[test]
fn the_bakery_agrees_with_a_calculation_by_hand() {
    let slack = 0.9 * (0.2 * 0.3 + 0.6 * 0.05 + 0.2 * 0.02) + 0.1 * (0.2 * 0.95 + 0.6 * 0.8 + 0.2 * 0.6);
    let working: f64 = 0.95 * 0.05 * ((1.0 - slack) * 0.03 + slack * 0.9);
    let weak = 0.05 * 0.8 * ((1.0 - slack) * 0.4 + slack);
    let folder = Folder::new();
    assert_close(&folder.json("partition bakery.bif -e bakery-flat.json")["log_z"], (working + weak).ln());
    let answer = folder.json("marginals bakery.bif -e bakery-flat.json");
    assert_close(&answer["marginals"]["Oven"]["weak"], weak / (working + weak));
    assert_eq!(answer["marginals"]["Loaf"], json!({"tall": 0.0, "flat": 1.0}));
}

#[test]
fn the_grid_agrees_with_enumeration() {
    let pixel = |image: usize, at: usize| image >> at & 1;
    let weight = |image: usize| {
        let as_seen = (0..9).filter(|&at| pixel(image, at) == [1, 1, 0, 1, 0, 0, 1, 1, 0][at]).count();
        let edges =
            (0..9).filter(|at| at % 3 < 2).map(|at| (at, at + 1)).chain((0..6).map(|at| (at, at + 3)));
        let agreeing = edges.filter(|&(one, other)| pixel(image, one) == pixel(image, other)).count();
        4f64.powi(as_seen as i32) * 3f64.powi(agreeing as i32)
    };
    let images = (0..512).filter(|&image| pixel(image, 0) == 1 && pixel(image, 8) == 0);
    let best = images.clone().map(weight).fold(0.0, f64::max);
    let best_with_2 = images.clone().filter(|&image| pixel(image, 2) == 1).map(weight).fold(0.0, f64::max);

    let ask = |question: &str| Folder::new().json(&format!("{question} -e grid.uai.evid --threads 3"));
    assert_close(&ask("partition grid.uai")["log_z"], images.map(weight).sum::<f64>().ln());
    assert_close(&ask("marginals grid.uai 2 --max")["marginals"]["2"]["1"], best_with_2 / best);
    let map = ask("map grid.uai");
    assert_close(&map["log_score"], best.ln());
    assert_eq!(
        weight((0..9).filter(|at| map["assignment"][at.to_string()] == "1").map(|at| 1 << at).sum()),
        best
    );
    assert_eq!(ask("explain grid.uai")["discrete_variables"], 9);
}

#[test]
fn the_triangle_has_its_known_fractions() {
    let folder = Folder::new();
    assert_eq!(folder.json("partition triangle.json --rational")["rational"], "7/6");
    assert_eq!(folder.json("prob triangle.json")["results"][0]["rational"], "2/7");
    assert!(folder.text("prob triangle.json").contains("0.285714 = 2/7"));
    assert_close(&folder.json("marginals triangle.json a")["marginals"]["a"]["true"], 2.0 / 7.0);
    assert_eq!(folder.json("explain triangle.json")["tractable"], true);
}

#[test]
fn impossible_evidence_names_only_the_conflict() {
    let folder = Folder::new()
        .with("e.json", r#"{"Yeast": "stale", "Oven": "weak", "Loaf": "flat", "Crust": "burnt"}"#);
    let answer = folder.json("partition bakery.bif -e e.json");
    assert_eq!((&answer["log_z"], &answer["sign"]), (&Value::Null, &json!(0)));
    for question in ["map bakery.bif", "marginals bakery.bif Kitchen", "marginals bakery.bif --max"] {
        folder.assert_fails(
            &format!("{question} -e e.json"),
            2,
            "impossible: Oven = weak, Crust = burnt cannot",
        );
    }
    let folder = folder.with("zero.uai", "MARKOV 2 2 2 1 1 0 2 0 0").with("e.evid", "1 1 0");
    folder.assert_fails("map zero.uai -e e.evid", 2, "the model has zero mass");
}

#[test]
fn bad_input_exits_with_2_and_says_why() {
    let folder = Folder::new().with("short.uai", "MARKOV\n1 2\n1 1 0\n2 0.5");
    let cases = [
        ("partition absent.bif", "absent.bif: cannot read"),
        ("partition short.uai", "short.uai, line 4"),
        ("marginals bakery.bif Yaest", "did you mean `Yeast`"),
        ("map grid.uai -e bakery-flat.json", "bakery-flat.json, line 1: there is no variable `Loaf`"),
        ("prob bakery.bif", "no queries"),
        ("map triangle.json", "--over"),
        ("partition grid.uai --rational", "floating point"),
        ("partition triangle.json --method elimination", "does not apply"),
        ("partition grid.uai --method guess", "elimination"),
        ("partition grid.uai --threads 0", "--threads"),
        ("partition grid.uai --time-limit nan", "positive number of seconds"),
        ("partition grid.uai --memory-limit lots", "500MB"),
    ];
    for (arguments, wanted) in cases {
        folder.assert_fails(arguments, 2, wanted);
    }
}

#[test]
fn a_model_that_is_too_wide_is_explained_and_has_no_exact_answer() {
    let clique = pairwise(70, (0..70).flat_map(|one| (0..one).map(move |other| (other, one))));
    let folder = Folder::new().with("clique.uai", &clique);
    folder.assert_fails("partition clique.uai --exact --memory-limit 100kB", 3, "the limit is 100 kB");
    assert!(folder.json("explain clique.uai --memory-limit 100kB")["obstacle"].is_string());
}

#[test]
fn joint_posteriors_rankings_bounds_and_beliefs_have_their_fields() {
    let folder = Folder::new();
    let joint = folder.json("marginals bakery.bif Oven Yeast --joint -e bakery-flat.json");
    assert_eq!(joint["joint"][2]["states"], serde_json::json!({"Oven": "weak", "Yeast": "fresh"}));
    let both = folder.json("prob bakery.bif Oven==weak&Yeast==fresh -e bakery-flat.json");
    assert_close(&joint["joint"][2]["probability"], both["results"][0]["value"].as_f64().unwrap());
    let ranking = folder.json("map bakery.bif --over Oven,Yeast --top 9 -e bakery-flat.json");
    assert_eq!(
        (ranking["top"].as_array().unwrap().len(), &ranking["top"][0]["assignment"]),
        (4, &ranking["assignment"])
    );
    assert!(
        folder.text("map bakery.bif --over Oven,Yeast --top 2").starts_with("Yeast  Oven     ln score\n")
    );
    let beliefs = folder.any_json("marginals grid.uai --method bp");
    assert_eq!(
        (&beliefs["guarantee"], &beliefs["convergence"]["converged"]),
        (&"heuristic".into(), &true.into())
    );
    let clique = pairwise(70, (0..70).flat_map(|one| (0..one).map(move |other| (other, one))));
    let bounded =
        folder.with("clique.uai", &clique).any_json("partition clique.uai --time-limit 5 --precision 0.1");
    let [lower, log, upper] =
        ["log_z_lower", "log_z", "log_z_upper"].map(|key| bounded[key].as_f64().unwrap());
    assert!(lower <= log && log <= upper && bounded["guarantee"] != "exact", "{bounded}");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::new().with("chain.uai", &pairwise(10_000, (1..10_000).map(|at| (at - 1, at))));
    let folder = folder.with("rows.csv", &format!("Loaf\n{}", "tall\n".repeat(5000)));
    for command in ["marginals chain.uai", "sample bakery.bif -n 50000", "predict bakery.bif rows.csv"] {
        let mut child = folder.command(command).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0), "{command}");
    }
}

#[test]
fn rows_never_replace_what_they_are_made_from() {
    let folder = Folder::new().with("rows.csv", "Loaf\ntall\n");
    folder.assert_fails("predict bakery.bif rows.csv -o ./rows.csv", 2, "this is an input");
    folder.assert_fails("sample bakery.bif -n 1 -o bakery.bif", 2, "this is an input");
    assert_eq!(folder.json("predict bakery.bif rows.csv")["row_count"], 1);
}

#[test]
fn a_list_of_names_may_have_names_with_commas() {
    let folder = Folder::new()
        .with("m.wmi", "bool \"x[0,1]\", \"x[1,1]\", y, z\nrequire \"x[0,1]\" & !\"x[1,1]\" & y");
    let best = folder.json("map m.wmi --over x[0,1],y,x[1,1]");
    assert_eq!(best["assignment"], json!({"x[0,1]": "true", "x[1,1]": "false", "y": "true"}));
}

#[cfg(unix)]
#[test]
fn the_time_limit_and_ctrl_c_stop_a_read_that_never_ends() {
    let folder = Folder::new();
    assert!(Command::new("mkfifo").arg(folder.path("pipe.uai")).status().unwrap().success());
    folder.assert_fails("partition pipe.uai --time-limit 0.1", 3, "the time limit ran out while reading");

    let child = folder.command("partition pipe.uai --time-limit 30").spawn().unwrap();
    // Opening waits for the reader, which by then handles the signal.
    let _writer = fs::File::create(folder.path("pipe.uai")).unwrap();
    assert!(
        Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap().success()
    );
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"));
}

#[test]
fn formulas_work_on_a_network_as_evidence_does() {
    let folder = Folder::new().with("e.json", r#"{"Loaf": "flat"}"#);
    let observed = folder.json("marginals bakery.bif Oven -e e.json");
    let weak = observed["marginals"]["Oven"]["weak"].as_f64().unwrap();
    assert_close(&folder.json("prob bakery.bif Oven==weak --given Loaf==flat")["results"][0]["value"], weak);
    assert_eq!(folder.json("partition bakery.bif --given Loaf!=tall")["log_z"], observed["log_z"]);
    let either = folder.json("prob bakery.bif Oven==weak|Yeast==stale Yeast==stale");
    let stale = either["results"][1]["value"].as_f64().unwrap();
    assert_close(&either["results"][0]["value"], 1.0 - 0.95 * (1.0 - stale));
    let best = folder.json("map bakery.bif --over Oven -e e.json");
    assert_close(&best["log_score"], observed["log_z"].as_f64().unwrap() + weak.max(1.0 - weak).ln());
    folder.assert_fails(
        "map bakery.bif -e e.json --given Oven==weak --given Yeast==stale --given Crust==burnt",
        2,
        "impossible: `Oven==weak`, `Crust==burnt` cannot",
    );
    folder.assert_fails("prob bakery.bif Oven==waek", 2, "did you mean `weak`");
    folder.assert_fails("map triangle.wmi --over x1", 2, "`x1` is a real");
}

#[test]
fn a_real_has_quantiles_and_a_table_of_points() {
    let folder = Folder::new().with("ramp.wmi", "real x in [0, 1]\nweight x");
    let answer = folder.json("marginals ramp.wmi --points 5");
    let (marginal, near) = (&answer["marginals"]["x"], |found: &Value, wanted: f64| {
        (found.as_f64().unwrap() - wanted).abs() < 1e-9
    });
    assert!(near(&marginal["quantiles"]["0.25"], 0.5));
    let points = marginal["points"].as_array().unwrap();
    assert_eq!(points.len(), 5);
    for point in points {
        let x = point["x"].as_f64().unwrap();
        assert!(near(&point["density"], 2.0 * x) && near(&point["cdf"], x * x), "{point}");
    }
    let text = folder.text("marginals ramp.wmi --points 2");
    assert!(text.contains("25%       0.500000") && text.contains("0.999000"), "{text}");
    folder.assert_fails("marginals ramp.wmi --points 1000000 --memory-limit 10MB", 3, "need 24 MB");
    assert_eq!(folder.json("expect ramp.wmi x^2")["results"][0]["rational"], "1/2");
}

#[test]
fn samples_are_the_same_on_any_number_of_threads_and_in_a_file() {
    let folder = Folder::new();
    for model in ["bakery.bif", "triangle.wmi"] {
        let printed = folder.text(&format!("sample {model} -n 5000 --threads 1"));
        assert_eq!(printed.lines().count(), 5001);
        assert_eq!(folder.json(&format!("sample {model} -n 5000 --threads 3 -o out.csv"))["samples"], 5000);
        assert!(fs::read_to_string(folder.path("out.csv")).unwrap() == printed);
        assert!(folder.text(&format!("sample {model} -n 5000 --seed 1")) != printed);
    }
}

#[test]
fn samples_quote_names_and_a_failure_leaves_the_old_file() {
    let model = "enum \"a,b\" in {\"007\", \"x, y\"}\nbool c\nrequire c <-> \"a,b\" == \"007\"";
    let folder = Folder::new().with("names.wmi", model).with("out.csv", "old");
    assert_eq!(folder.text("sample names.wmi -n 1 --given c"), "\"a,b\",c\n007,true\n");
    assert_eq!(folder.text("sample names.wmi -n 1 --given !c"), "\"a,b\",c\n\"x, y\",false\n");
    assert_eq!(folder.text("sample names.wmi -n 0"), "\"a,b\",c\n");
    folder.assert_fails("sample names.wmi -n 1 --given c --given !c -o out.csv", 2, "impossible");
    assert_eq!(fs::read_to_string(folder.path("out.csv")).unwrap(), "old");
    folder.assert_fails("sample names.wmi -n 1 -o absent/out.csv", 2, "absent/out.csv: cannot write");
    folder.assert_fails("sample names.wmi -n 1 --json", 2, "-o FILE");
}

#[test]
fn converting_keeps_the_answers() {
    let folder = Folder::new();
    for (from, to) in [("triangle.json", "t.smt2"), ("t.smt2", "t.wmi"), ("t.wmi", "t.json")] {
        assert_eq!(folder.text(&format!("convert {from} {to}")), "");
        assert_eq!(folder.json(&format!("prob {to}"))["results"][0]["rational"], "2/7");
    }
    assert_eq!(folder.any_json("convert t.wmi given.wmi --given a")["written"], "given.wmi");
    assert_eq!(folder.json("partition given.wmi")["rational"], "1/3");
}

#[test]
fn a_cost_is_printed_in_the_units_of_its_file() {
    let network = "{{gain >-5.00} {v [a b] w 2} [{[] [-6]} {[v w] [1 2 6.5 0]}]}";
    let folder = Folder::new().with("gain.cfn", network).with("none.wcsp", "none 1 2 1 3 2 1 0 3 0");
    assert!(folder.text("map gain.cfn --json").contains(r#""cost":0.50,"#));
    assert!(folder.text("map gain.cfn").contains("cost = 0.50 "));
    assert_eq!(folder.json("map gain.cfn")["assignment"], json!({"v": "b", "w": "0"}));
    folder.assert_fails("map none.wcsp", 2, "infeasible");
}

#[test]
fn result_files_are_those_of_the_uai_competitions() {
    let folder = Folder::new().with("m.uai", "MARKOV 2 2 3 2 1 0 1 1 2 10 30 3 0 25 0");
    let cases = [
        ("map m.uai -o out.MPE", "MPE\n2 1 1\n"),
        ("map m.uai -o out.MAP", "MAP\n2 1 1\n"),
        ("map m.uai --over 1 -o out.MMAP", "MMAP\n1 1 1\n"),
        ("marginals m.uai -o out.MAR", "MAR\n2 2 0.25 0.75 3 0.0 1.0 0.0\n"),
    ];
    for (arguments, wanted) in cases {
        folder.json(arguments);
        assert_eq!(fs::read_to_string(folder.path(arguments.rsplit(' ').next().unwrap())).unwrap(), wanted);
    }
    folder.json("partition m.uai -o out.PR");
    let written = fs::read_to_string(folder.path("out.PR")).unwrap();
    assert_close(&written.strip_prefix("PR\n").unwrap().parse().unwrap(), 3.0);
    folder.assert_fails("map m.uai -o m.uai", 2, "must end in .MPE or .MAP");
    folder.assert_fails("marginals triangle.wmi -o out.MAR", 2, "is a real");
    folder.assert_fails("map m.uai -o absent/out.MPE", 2, "no such folder");
}

#[test]
fn the_integer_program_is_solved_relaxed_and_written() {
    let triangle = "MARKOV 3 2 2 2 3 2 0 1 2 1 2 2 0 2 4 0 1 1 0 4 0 1 1 0 4 0 1 1 0";
    let folder = Folder::new().with("triangle.LG", triangle);
    assert_close(&folder.json("map triangle.LG --method ilp")["log_score"], 2.0);
    let relaxed = folder.command("map triangle.LG --method lp --json").output().unwrap();
    let relaxed: Value = serde_json::from_slice(&relaxed.stdout).unwrap();
    assert_eq!((&relaxed["guarantee"], &relaxed["integral"]), (&json!("bounded"), &json!(false)));
    assert_close(&relaxed["upper_bound"], 3.0);
    folder.assert_fails("map triangle.LG --method lp --exact", 3, "rounded");
    assert_eq!(folder.json("map grid.uai --method lp")["integral"], true);

    folder.text("convert grid.uai grid.lp -e grid.uai.evid");
    let written = fs::read_to_string(folder.path("grid.lp")).unwrap();
    assert!(
        written.contains("Maximize") && written.contains("x7_1") && !written.contains("x8_"),
        "{written}"
    );
    folder.assert_fails("convert grid.uai grid.wmi -e grid.uai.evid", 2, "only into .lp and .mps");
    folder.assert_fails("convert triangle.wmi out.mps", 2, "the real `x1`");
}

#[test]
fn predict_scores_each_row_as_marginals_does() {
    let folder = Folder::new().with("row.json", r#"{"Loaf": "flat", "Crust": "pale"}"#);
    let (command, alone) = (
        "predict bakery.bif bakery-loaves.csv --keep batch",
        folder.json("marginals bakery.bif -e row.json"),
    );
    let answer = folder.json(command);
    let row = &answer["rows"][2];
    assert_eq!(
        [&answer["row_count"], &row["line"], &row["kept"]["batch"]],
        [&json!(4), &json!(4), &json!("003")]
    );
    assert_eq!(row["best"], json!({"Yeast": "fresh", "Oven": "weak", "Dough": "risen"}));
    let gap = |a: &Value, b: &Value| (a.as_f64().unwrap() - b.as_f64().unwrap()).abs();
    assert!(gap(&row["marginals"]["Oven"]["weak"], &alone["marginals"]["Oven"]["weak"]) < 1e-14);
    assert!(gap(&row["log_likelihood"], &alone["log_z"]) < 1e-14);

    let text = folder.text(&format!("{command} --target Oven"));
    assert!(text.starts_with(
        "batch,best(Oven),P(Oven=working),P(Oven=weak),log_likelihood,impossible\n001,working,"
    ));
    assert_eq!(folder.json(&format!("{command} --target Oven -o out.csv"))["row_count"], 4);
    assert_eq!(fs::read_to_string(folder.path("out.csv")).unwrap(), text);
}

#[test]
fn predict_flags_impossible_rows_and_stops_at_a_bad_cell() {
    let late_fault = format!("Loaf\n{}sunk\n", "tall\n".repeat(5000));
    let folder = Folder::new()
        .with("rows.csv", "Oven,Crust\nweak,burnt\nweak,\n")
        .with("late.csv", &late_fault)
        .with("none.csv", "Loaf\n")
        .with("out.csv", "old");
    let output = folder.command("predict bakery.bif rows.csv --target Yeast").output().unwrap();
    let [text, message] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && text.contains("\n,,,-inf,true\nfresh,0.9"), "{text}");
    assert!(message.contains("impossible rows: 1 of 2, the first on line 2"), "{message}");

    let fault = "late.csv, line 5002: in column 1, the variable `Loaf` has no state `sunk`; its states are tall, flat";
    folder.assert_fails("predict bakery.bif late.csv -o out.csv", 2, fault);
    assert_eq!(fs::read_to_string(folder.path("out.csv")).unwrap(), "old");
    assert_eq!(folder.json("predict bakery.bif none.csv")["rows"], json!([]));
}

#[test]
fn a_network_gives_the_same_answers_in_each_format_that_it_is_written_in() {
    let folder = Folder::new().with("flat.evid", "1 4 1");
    let posteriors = |model: &str| {
        let text = folder.text(&format!("marginals {model} -e flat.evid -o out.MAR"));
        assert!(text.contains("exact"));
        let result = fs::read_to_string(folder.path("out.MAR")).unwrap();
        result.split_whitespace().skip(1).map(|number| number.parse().unwrap()).collect::<Vec<f64>>()
    };
    let wanted = posteriors("bakery.bif");
    for copy in ["copy.bif", "copy.xmlbif.gz", "copy.uai", "copy.LG"] {
        folder.text(&format!("convert bakery.bif {copy}"));
        let found = posteriors(copy);
        assert!(found.len() == 21 && found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-14), "{copy}");
    }
}

#[test]
fn plot_writes_a_picture_and_leaves_the_old_one_if_it_fails() {
    let folder = Folder::new().with("seen.csv", "x1,a\n0.25,true\n0.5,\n");
    let picture = || fs::read_to_string(folder.path("out.svg")).unwrap();
    assert_eq!(folder.json("plot triangle.wmi -o out.svg")["kind"], "region");
    assert_eq!(folder.json("plot triangle.wmi --data seen.csv -o out.svg")["kind"], "densities");
    assert!(picture().contains("data: 2 rows"));
    assert!(folder.text("plot bakery.bif -e bakery-flat.json --title Bread -o out.svg").contains("exact"));
    folder.assert_fails("plot bakery.bif Ovn -o out.svg", 2, "`Oven`");
    folder.assert_fails("plot bakery.bif -o out.png", 2, "must end in .svg");
    assert!(picture().contains(">Bread<") && picture().contains(">70.9%<"));
}

#[test]
fn completions_know_the_options_and_their_values() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Folder::new().text(&format!("completions {shell}"));
        assert!(["marginals", "time-limit", "min-cut", "intervals"].iter().all(|word| script.contains(word)));
    }
}

#[test]
fn a_psl_project_runs_from_end_to_end_and_is_a_model() {
    let folder = Folder::new();
    let run = folder.any_json("psl reviews.yaml --marginals -o out --groundrules ground.psl");
    assert_eq!((&run["targets"], &run["ground_rules"]), (&json!(7), &json!(21)));
    let read = |name| fs::read_to_string(folder.path(name)).unwrap();
    assert!(read("out/learned.psl").starts_with(&format!("{}: Flagged(R)", run["learned"][0]["weight"])));
    assert!(read("out/SPAMMER.txt").starts_with(&format!("u5\t{}\nu6\t", run["assignment"]["SPAMMER(u5)"])));
    let start = format!(
        "argument_1\tmean\tvariance\tlower\tupper\tstd_error\nr9\t{}\t",
        run["marginals"]["FAKE(r9)"]["mean"]
    );
    assert!(read("out/FAKE.marginals.tsv").starts_with(&start) && read("ground.psl").contains("FAKE('r9')"));
    let scored = |at: usize| [&run["evaluations"][at]["of"], &run["evaluations"][at]["auroc"]];
    assert_eq!([scored(0), scored(1)], [[&json!("map"), &json!(1.0)], [&json!("mean"), &json!(1.0)]]);

    let as_written = folder.json("psl --infer reviews.yaml --no-learn");
    assert_eq!(as_written["energy"], folder.json("map reviews.yaml")["energy"]);
    assert_close(&folder.any_json("prob reviews.yaml Spammer(u6)<0.21")["results"][0]["value"], 1.0);
}

#[test]
fn the_flags_of_psl_s_scripts_run_an_older_project() {
    let data = "predicates:\n  X/1: open\ntargets:\n  X: x.txt\ntruth:\n  X: x.txt\n";
    let folder =
        Folder::new().with("m.psl", "1: X(A) = 0.25 ^2").with("m.data", data).with("x.txt", "07\t0.75\n");
    let flags =
        "psl --model m.psl --data m.data --int-ids --postgres psl -D log4j.threshold=DEBUG --log INFO";
    let text = folder.text(&format!("{flags} --infer ADMMInference --eval org.linqs.ContinuousEvaluator"));
    assert!(text.starts_with("X('7') = 0.250000\n") && text.contains(" 0.500000\n"), "{text}");
    let learned = folder.command(&format!("{flags} --learn")).output().unwrap();
    assert!(String::from_utf8_lossy(&learned.stderr).contains("no support to `w1`"), "{learned:?}");
    assert!(fs::read_to_string(folder.path("m-learned.psl")).unwrap().ends_with(": X(A) = 0.25 ^2\n"));
    folder.assert_fails(&format!("{flags} --infer LazyMPEInference"), 2, "Java class `LazyMPEInference`");
    folder.assert_fails("psl m.psl --likelihood-gain", 2, "learns");
    folder.assert_fails("psl --infer", 2, "name a project");

    let folder = folder.with("m.psl", "1: !X(A)  1: X(A) & (A == 'z') -> !X(A)");
    let output = folder.command("map m.psl --json").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("grounds to nothing"));
    assert!(String::from_utf8_lossy(&output.stdout).contains("grounds to nothing"));
}

#[test]
fn learning_writes_a_model_with_the_likelihood_that_it_reports() {
    let folder = Folder::new().with("late.csv", "leave;arrive;mode\n\n7;8;bike\n6,2;7;TRAIN\n");
    let fit = folder.json("learn commute.wmi commute.csv -o fitted.wmi --held-out commute.csv");
    for (name, truth) in [("early", -0.8), ("trip", 9.0), ("spread", 6.0), ("late", 5.0), ("wet", -1.5)] {
        let [value, error] =
            ["value", "std_error"].map(|field| fit["parameters"][name][field].as_f64().unwrap());
        assert!((value - truth).abs() < 3.0 * error && error < 0.5 * truth.abs(), "{name}");
    }
    let again = folder.json("learn fitted.wmi commute.csv --no-std-errors");
    for log in [&again["log_likelihood"], &fit["held_out_log_likelihood"]] {
        assert!((log.as_f64().unwrap() - fit["log_likelihood"].as_f64().unwrap()).abs() < 1e-7);
    }
    assert!(
        folder
            .text("learn commute.wmi commute.csv")
            .starts_with("parameter  value      std error\nearly      -0.952")
    );

    for wanted in ["late.csv, line 4", "`mode == train -> "] {
        folder.assert_fails("learn commute.wmi late.csv", 2, wanted);
    }
}
