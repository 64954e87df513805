//! Runs every command on the tables in `tests/credentials`.

use serde_json::{Value, json};

use super::formats_of;
use crate::support::saved::SavedObject;
use crate::support::*;

/// So many objects fit in one Markdown comment.
const BATCH: usize = 60;

pub struct Row {
    line: &'static str,
    pub place: &'static str,
    pub name: &'static str,
    /// With the marks around its value.
    marked: String,
}

pub fn credentials() -> Vec<Row> {
    rows_of(include_str!("../../../credentials/hidden.txt"))
}

fn rows_of(table: &'static str) -> Vec<Row> {
    let row = |line: &'static str| {
        let [place, name, text] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        Row { line, place, name, marked: text.replace('¦', "").replace('⏎', "\n") }
    };
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(row).collect()
}

impl Row {
    pub fn text(&self) -> String {
        self.marked.replace(['«', '»'], "")
    }

    pub fn value(&self) -> &str {
        self.marked.split(['«', '»']).nth(1).expect(self.line)
    }

    /// Both ends of the value, since a rule can stop short and a row can be cut. Many tokens start alike.
    fn is_in(&self, output: &str) -> bool {
        let value = self.value();
        let (start, end) = (&value[..value.len().min(12)], &value[value.len().saturating_sub(10)..]);
        output.contains(start) || output.contains(end)
    }

    fn object(&self, number: usize, text: Option<&str>) -> Value {
        let kind = if matches!(self.place, "file" | "note") { "ConfigMap" } else { "App" };
        let api_version = if kind == "App" { "example.com/v1" } else { "v1" };
        let mut object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": format!("row-{number}")}});

        let Some(text) = text else { return object };
        let parsed = || serde_json::from_str::<Value>(text).expect(self.line);
        match self.place {
            "env" => object["spec"]["env"] = json!([{"name": self.name, "value": text}]),
            "args" => object["spec"]["args"] = parsed(),
            "spec" => object["spec"] = parsed(),
            "file" => object["data"][self.name] = text.into(),
            "note" => object["metadata"]["annotations"][self.name] = text.into(),
            other => panic!("{other} is no place"),
        }
        object
    }

    /// The object with the value, with another in its place, and with nothing.
    fn states(&self, number: usize) -> [Value; 3] {
        let rotated = self.marked.replace('«', "").replace("==»", "0=").replace('»', "0");
        [Some(self.text()), Some(rotated), None].map(|text| self.object(number, text.as_deref()))
    }
}

#[track_caller]
pub fn assert_none_printed(rows: &[Row], command: &str, outcome: &Outcome) {
    let output = format!("{}{}", outcome.stdout, outcome.stderr);
    let printed: Vec<_> = rows.iter().filter(|row| row.is_in(&output)).map(|row| row.line).collect();
    assert!(printed.is_empty(), "{command} prints {printed:#?}");
}

/// Each value is changed, added and removed by hand in `live.json`, and so by `manifest.json`.
fn saved(rows: &[Row]) -> Home {
    let (mut live, mut manifests) = (String::new(), String::new());
    for (number, row) in rows.iter().enumerate() {
        for (case, (now, declared)) in [(0, 1), (0, 2), (2, 0)].into_iter().enumerate() {
            let states = row.states(3 * number + case);
            let edited = match row.place {
                "file" => format!("data {}", row.name),
                "note" => format!("metadata annotations {}", row.name),
                _ => "spec".into(),
            };
            let saved = SavedObject::new(states[now].clone()).last_applied(&states[declared]);
            live += &saved.updated_by("kubectl-edit", &[&edited]).to_string();
            manifests += &states[declared].to_string();
        }
    }

    let home = Home::new();
    home.write("live.json", live);
    home.write("manifest.json", manifests);
    home
}

#[test]
fn no_format_of_any_command_prints_a_credential() {
    let commands = [
        ("show -i live.json", 0),
        ("drift -i live.json", 1),
        ("drift -i live.json -f manifest.json", 1),
        ("plan -i live.json -f manifest.json --field-manager ci", 1),
        ("history cm,app -i live.json", 0),
        ("scan -i live.json --manager '*'", 1),
        ("fix -i live.json --transfer kubectl-edit --to ci", 0),
    ];
    let rows = credentials();
    assert!(rows.len() >= 200);

    for batch in rows.chunks(BATCH) {
        let home = saved(batch);
        let mut fields = vec![".metadata"];
        fields.extend(batch.iter().any(|row| row.place == "file").then_some(".data"));
        fields.extend(batch.iter().any(|row| matches!(row.place, "env" | "args" | "spec")).then_some(".spec"));
        let why = format!("why -i live.json {}", fields.join(" "));

        for (command, code) in commands.into_iter().chain([(why.as_str(), 0)]) {
            for format in formats_of(command) {
                let command = format!("{command} -o {format}");
                assert_none_printed(batch, &command, &home.owners(&command).exits(code));
            }
        }
    }
}

#[test]
fn show_secrets_prints_every_credential() {
    let rows = credentials();
    let shown = saved(&rows).owners("drift -i live.json -o json --show-secrets").exits(1).never_says("redacted").stdout;
    let missing: Vec<_> = rows.iter().filter(|row| !row.is_in(&shown)).map(|row| row.line).collect();
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn few_near_misses_are_hidden() {
    let rows = rows_of(include_str!("../../../credentials/shown.txt"));
    assert!(rows.len() >= 100);

    let objects = rows.iter().enumerate().map(|(number, row)| row.object(number, Some(&row.text())).to_string());
    let shown = Home::new().piping(objects.collect::<String>(), "show -o yaml").exits(0).stdout;
    let documents: Vec<_> = shown.split("---\n# ").skip(1).collect();
    assert_eq!(documents.len(), rows.len());

    let hidden = rows.iter().zip(documents).filter(|(_, document)| document.contains("<hidden"));
    let hidden: Vec<_> = hidden.map(|(row, _)| row.line).collect();
    assert!(hidden.len() <= 5, "{hidden:#?}");
}
