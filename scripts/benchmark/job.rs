//! A command to measure, with the proof that it did its work. A run that fails is quick, and must not count.

use std::process::{ExitStatus, Stdio};
use std::time::Instant;

use crate::Result;
use crate::workspace::Workspace;

/// Keeps a path that has become quadratic from holding up the other rows.
const PATIENCE_SECONDS: u32 = 60;

#[derive(Clone)]
pub struct Job {
    line: String,
    exit_code: i32,
    /// The output has this text at least `times` times.
    proof: String,
    times: usize,
}

/// A run whose output was read.
pub struct CheckedRun {
    pub seconds: f64,
    pub peak_mebibytes: f64,
    pub stderr: String,
}

impl Job {
    pub fn new(line: impl Into<String>, proof: impl Into<String>, times: usize) -> Self {
        Self { line: line.into(), exit_code: 0, proof: proof.into(), times }
    }

    pub fn owners(arguments: &str, proof: impl Into<String>, times: usize) -> Self {
        Self::new(format!("kubectl-owners {arguments}"), proof, times)
    }

    /// For a command that finds drift, or a difference.
    pub fn finding_something(self) -> Self {
        Self { exit_code: 1, ..self }
    }

    pub fn with_flags(&self, flags: &str) -> Self {
        Self { line: format!("{} {flags}", self.line), ..self.clone() }
    }

    pub fn through_kubectl(&self) -> Self {
        Self { line: self.line.replacen("kubectl-owners", "kubectl owners", 1), ..self.clone() }
    }

    /// Every job is run this way first, which also warms the caches.
    pub fn check(&self, workspace: &Workspace) -> Result<CheckedRun> {
        let line = format!("time -q -f %M -o peak timeout {PATIENCE_SECONDS} {}", self.line);
        let mut command = workspace.command(&line);
        command.stdout(workspace.create("stdout")?).stderr(Stdio::piped());

        let started = Instant::now();
        let output = command.output()?;
        let seconds = started.elapsed().as_secs_f64();

        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        self.check_status(output.status, &stderr)?;
        self.check_output(workspace)?;
        let peak_mebibytes = workspace.read("peak")?.trim().parse::<f64>()? / 1024.0;
        Ok(CheckedRun { seconds, peak_mebibytes, stderr })
    }

    pub fn seconds(&self, workspace: &Workspace) -> Result<f64> {
        let started = Instant::now();
        let status = workspace.command(&self.line).status()?;
        let seconds = started.elapsed().as_secs_f64();

        self.check_status(status, "")?;
        Ok(seconds)
    }

    /// User and system time, from bash, which is ten times as exact as GNU time.
    pub fn cpu_seconds(&self, workspace: &Workspace) -> Result<f64> {
        let script = r#"TIMEFORMAT='%3U %3S'; time "$@" 2>/dev/null"#;
        let mut command = workspace.command("bash -c");
        command.args([script, "bash"]).args(self.line.split(' ')).env("LC_ALL", "C").stderr(Stdio::piped());
        let output = command.output()?;

        self.check_status(output.status, "")?;
        let times = String::from_utf8(output.stderr)?;
        let (user, system) = times.trim().split_once(' ').ok_or("bash printed no times")?;
        Ok(user.parse::<f64>()? + system.parse::<f64>()?)
    }

    fn check_status(&self, status: ExitStatus, stderr: &str) -> Result<()> {
        const TIMED_OUT: i32 = 124;
        let cause = match status.code() {
            Some(code) if code == self.exit_code => return Ok(()),
            Some(TIMED_OUT) => format!("took over {PATIENCE_SECONDS} s"),
            _ => format!("should exit {}, but ended with {status}", self.exit_code),
        };
        let error = stderr.lines().find(|line| line.contains("error")).unwrap_or_default();
        Err(format!("`{}` {cause}. {error}", self.line).into())
    }

    fn check_output(&self, workspace: &Workspace) -> Result<()> {
        let mut grep = workspace.command("grep -o -F -e");
        let matches = grep.args([&self.proof, "stdout"]).stdout(Stdio::piped()).output()?;
        let found = String::from_utf8(matches.stdout)?.lines().count();

        if found < self.times {
            return Err(format!("`{}` printed `{}` {found} times, not {}", self.line, self.proof, self.times).into());
        }
        Ok(())
    }
}
