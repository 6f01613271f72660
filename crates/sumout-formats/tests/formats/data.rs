//! Tables of data, as people save them.

use sumout_formats::{DataFile, Format, MAX_ROW_BYTES, parse_model, write_text};
use sumout_model::{Observation, Result, parse_rational, to_f64};

use crate::assert_refused;

/// The warnings, and each row as its line, its kept cells and its observations.
fn read_as(name: &str, text: &str, keep: &[&str]) -> Result<(String, Vec<String>)> {
    let variables =
        parse_model("enum Heat in {ok, hot, NA}\nbool halt\nreal load", Format::Language)?.variables;
    let folder = tempfile::tempdir().unwrap();
    let (path, keep) = (folder.path().join(name), keep.iter().map(|&name| name.into()).collect::<Vec<_>>());
    write_text(&path, text)?;
    let (mut file, mut rows) = (DataFile::open(&path, &variables, &keep)?, Vec::new());
    while let Some(batch) = file.next_batch(2)? {
        for (row, line) in batch.lines.iter().enumerate() {
            let mut parts = vec![format!("{line}:")];
            parts.extend(batch.kept(row).map(|cell| format!("[{}]", String::from_utf8_lossy(cell))));
            parts.extend(batch.cases.evidence(&variables, row)?.iter().map(|(id, seen)| match seen {
                Observation::State(state) => variables.domain(id).label(*state).into_owned(),
                Observation::Value(value) => value.to_string(),
                Observation::Likelihood(_) => unreachable!(),
            }));
            rows.push(parts.join(" "));
        }
    }
    Ok((file.warnings().iter().cloned().chain(file.closing_warnings()).collect::<Vec<_>>().join("\n"), rows))
}

fn rows(text: &str) -> Result<Vec<String>> {
    Ok(read_as("data.csv", text, &[])?.1)
}

#[test]
fn the_ways_to_save_a_table_give_the_same_rows() {
    let wanted = ["2: [007] hot true 1/2", "3: [b]", "4: [c] NA false"];
    let clean = "id,Heat,halt,load\n007,hot,true,0.5\nb,,,\nc,NA,0,NA\n";
    for text in [
        clean,
        clean.trim_end(),
        &clean.replace("Heat,halt", "heat,HALT"),
        &clean.replace('\n', "\r\n"),
        &clean.replace('\n', "\r"),
        &clean.replace(',', "\t"),
        &clean.replace(',', ";").replace('.', ","),
        &clean.replace('\n', ",\n"),
        &format!("\u{feff}{clean}\n \n"),
        "\"id\", Heat ,halt,load\n\"007\", hot ,TRUE,5e-1\nb,?,NaN, \nc,\"NA\",False,\n",
    ] {
        assert_eq!(rows(text).unwrap(), wanted, "{text:?}");
    }
    for name in ["data.csv.gz", "data.csv.xz", "data.tsv.bz2"] {
        assert_eq!(read_as(name, clean, &[]).unwrap().1, wanted);
    }
}

#[test]
fn rows_keep_the_lines_of_the_file() {
    let (warnings, found) =
        read_as("d", "Report\r\n\r\nHeat;note\r\n\r\nok;\"a\r\nb\"\r\nhot;c", &[]).unwrap();
    assert_eq!(found, ["5: [a\r\nb] ok", "7: [c] hot"]);
    assert!(warnings.contains("line 1: `Report`") && warnings.contains("nothing: `note`"), "{warnings}");
    assert_eq!(rows(&format!("{},Heat\na,ok", "x".repeat(100_000))).unwrap(), ["2: [a] ok"]);
    assert_eq!(rows("Heat\r\nok\r\n\r\nhot\r\n").unwrap(), ["2: ok", "3:", "4: hot"]);
}

#[test]
fn rows_that_may_not_be_cases_are_read_with_a_warning() {
    let (warnings, found) = read_as("d", "id,load,LOAD\na,1,x\n,,\n,,\nTotal,1,y\n", &["id"]).unwrap();
    assert_eq!(found, ["2: [a] [x] 1", "3: [] []", "4: [] []", "5: [Total] [y] 1"]);
    assert!(
        warnings.contains("empty: 2, the first on line 3")
            && warnings.contains("line 5: this row looks like a total")
    );
}

#[test]
fn a_kept_column_observes_nothing() {
    let found = read_as("d", ",Heat,hault,load\n0,tepid,x,1\n", &["Heat", "hault"]).unwrap();
    assert_eq!(found, (String::new(), vec!["2: [0] [tepid] [x] 1".to_owned()]));
    assert_refused(read_as("d", "id,Heat\n", &["ID"]), "no column `ID` & did you mean `id`");
}

#[test]
fn faults_are_named() {
    let endless = format!("Heat,id\nok,\"{}", "a".repeat(MAX_ROW_BYTES));
    for (text, wanted) in [
        ("halt,Heat\n1,ok\n\n0,tepid", "data.csv, line 4 & column 2 & `tepid` & `Heat` & ok, hot, NA"),
        ("Heat,hault\n", "line 1 & `hault` & did you mean `halt` & --keep"),
        ("Haet;hault\nok;1", "line 1 & header & did you mean `Heat`"),
        ("", "header & end of file"),
        ("Heat,Heat\n", "line 1 & `Heat` has two columns"),
        ("Heat,halt\nok\n", "line 2 & 2 columns & has 1"),
        ("Heat,load\nok,0,5\n", "line 2 & 2 columns & has 3"),
        ("Heat;load\nok;1,250\n", "line 2 & 1.250 or 1250"),
        ("Heat,load\nok,high\n", "line 2 & `load` is a real & `high`"),
        ("load\nnone\n", "line 2 & found `none`"),
        ("Heat,id\nok,\"a\nhot,b\n", "line 2 & quote & end of file"),
        ("Heat,id\nok,Jos\u{fffd}\n", "line 2 & column 2 & UTF-8"),
        (&endless, "line 2 & limit of 16 MB"),
    ] {
        assert_refused(rows(text), wanted);
    }
}

#[test]
fn a_state_may_be_in_any_letter_case_and_not_available_is_missing() {
    let (_, rows) = read_as("rows.csv", "Heat,load\nHOT,n/a\nOk,#N/A\nN/A,2\n", &[]).unwrap();
    assert_eq!(rows, ["2: hot", "3: ok", "4: 2"]);
}

#[test]
fn a_real_is_exact_and_its_double_is_the_nearest() {
    let cells =
        ["0.1", "-0.30000000000000004", "+1.2345678901234567e-5", "9007199254740993", ".5", "1e-400", "1/3"];
    let variables = parse_model("real x", Format::Language).unwrap().variables;
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(saved.path(), format!("x\n{}", cells.join("\n"))).unwrap();
    let mut file = DataFile::open(saved.path(), &variables, &[]).unwrap();
    let cases = &file.next_batch(cells.len()).unwrap().unwrap().cases;
    for (row, exact) in cells.map(|cell| parse_rational(cell).unwrap()).into_iter().enumerate() {
        assert_eq!(cases.numbers(row).next(), Some(to_f64(&exact)));
        let evidence = cases.evidence(&variables, row).unwrap();
        assert_eq!(evidence.get(cases.columns()[0]), Some(&Observation::Value(exact)));
    }
    assert_refused(rows("load\ninf"), "found `inf`");
}

#[test]
fn a_last_row_that_alone_is_labelled_as_a_total_can_be_refused() {
    let variables = parse_model("real x", Format::Language).unwrap().variables;
    let checked = |text| {
        let saved = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(saved.path(), text).unwrap();
        let mut file = DataFile::open(saved.path(), &variables, &[])?;
        file.next_batch(9).map(drop).and_then(|()| file.refuse_total())
    };
    assert_refused(checked("id,x\na,1\nb,2\nTotal,3\n"), "line 4 & total");
    assert_eq!([checked("kind,x\ntotal,1\npart,2\ntotal,3"), checked("id,x\nsum,1\nb,2")], [Ok(()), Ok(())]);
}
