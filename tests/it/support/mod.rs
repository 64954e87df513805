//! Runs the program as a user would, in a home folder of its own and a cleared environment.

pub mod aftermath;
pub mod api;
pub mod argocd;
pub mod audit_log;
pub mod deep;
pub mod lab;
pub mod leaves;
pub mod mock;
pub mod proxy;
pub mod relay;
pub mod saved;
pub mod scenes;
pub mod tools;
pub mod workers;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_kubectl-owners");

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Those in subfolders too.
pub fn files_in(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| if path.is_dir() { files_in(&path, ending) } else { vec![path] });
    found.filter(|path| path.to_string_lossy().ends_with(ending)).collect()
}

/// An object captured from a real server.
pub fn captured(name: &str) -> String {
    std::fs::read_to_string(project(&format!("tests/objects/{name}.json"))).unwrap()
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Runs of white space count as one space, so that alignment does not matter.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = squeezed(&format!("{}\n{}", self.stdout, self.stderr));
        assert!(all.contains(text), "expected {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let all = squeezed(&format!("{}\n{}", self.stdout, self.stderr));
        assert!(!all.contains(text), "did not expect {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn object(&self) -> Value {
        let document = self.json();
        assert_eq!(items(&document["objects"]).len(), 1, "{}\n{}", self.stdout, self.stderr);
        document["objects"][0].clone()
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn items(list: &Value) -> &Vec<Value> {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The `key` of each record.
#[track_caller]
pub fn column(records: &Value, key: &str) -> Vec<String> {
    items(records).iter().map(|record| text(&record[key])).collect()
}

/// Each record as `CHANGE PATH OWNERS`, sorted, without the parts that it lacks.
#[track_caller]
pub fn rows(records: &Value) -> Vec<String> {
    let row = |record: &Value| {
        let owners = column(&record["owners"], "manager").join(",");
        squeezed(&format!("{} {} {owners}", record["change"].as_str().unwrap_or_default(), text(&record["path"])))
    };
    let mut rows: Vec<_> = items(records).iter().map(row).collect();
    rows.sort();
    rows
}

#[track_caller]
pub fn field<'a>(object: &'a Value, path: &str) -> &'a Value {
    let found = items(&object["fields"]).iter().find(|field| field["path"] == path);
    found.unwrap_or_else(|| panic!("no {path} in {:#?}", column(&object["fields"], "path")))
}

pub fn run(command: &mut Command, input: &[u8]) -> Outcome {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // The program may rightly stop reading early.
        scope.spawn(move || _ = stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!stderr.contains("panicked"), "{stderr}");
    Outcome { code: output.status.code().unwrap_or(-1), stdout, stderr }
}

/// A home folder, which is also the working folder.
pub struct Home {
    folder: TempDir,
    pub variables: Vec<(String, String)>,
}

impl Home {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.variables.push((name.into(), value.as_ref().display().to_string()));
    }

    /// `line` is run by `sh`, which has our binary on its PATH.
    pub fn command(&self, line: &str) -> Command {
        let ours = Path::new(BINARY).parent().unwrap().display();
        let tools = std::env::var("OWNERS_TEST_CLUSTER").map(|cluster| format!("{cluster}/bin:")).unwrap_or_default();
        let mut command = Command::new("sh");
        command.env_clear().env("HOME", self.folder.path()).env("KUBECONFIG", self.path("kubeconfig"));
        command.env("PATH", format!("{ours}:{tools}{}", std::env::var("PATH").unwrap()));
        command.envs(self.variables.iter().cloned()).current_dir(self.folder.path()).args(["-c", line]);
        command
    }

    pub fn sh(&self, line: &str) -> Outcome {
        run(&mut self.command(line), b"")
    }

    pub fn owners(&self, arguments: &str) -> Outcome {
        self.piping("", arguments)
    }

    /// `line` may go on with a pipe. Both streams end up in `stdout`.
    pub fn on_terminal(&self, columns: usize, line: &str) -> Outcome {
        self.write("terminal-line", format!("stty cols {columns} rows 60; NO_COLOR=1 kubectl-owners {line}"));
        let outcome = self.sh("script -qec 'sh terminal-line' /dev/null");
        Outcome { stdout: outcome.stdout.replace("\r\n", "\n"), ..outcome }
    }

    pub fn piping(&self, input: impl AsRef<[u8]>, arguments: &str) -> Outcome {
        run(&mut self.command(&format!("exec kubectl-owners {arguments}")), input.as_ref())
    }
}

/// Waits for something that another process brings about. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: &str, mut is_done: impl FnMut() -> bool) {
    for _ in 0..600 {
        if is_done() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(150));
    }
    panic!("never happened: {what}");
}
