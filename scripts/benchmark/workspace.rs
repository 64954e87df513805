//! The folder in which inputs are made and commands are run.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::Result;

pub struct Workspace {
    folder: PathBuf,
    is_trial: bool,
    made: RefCell<HashSet<&'static str>>,
}

impl Workspace {
    pub fn new(folder: PathBuf, is_trial: bool) -> Self {
        Self { folder, is_trial, made: RefCell::default() }
    }

    /// The size of an input that is `full` outside a trial.
    pub fn size(&self, full: usize) -> usize {
        if self.is_trial { full / 10 } else { full }
    }

    pub fn runs(&self, full: usize) -> usize {
        if self.is_trial { 1 } else { full }
    }

    /// Makes a fixture for the first row that needs it.
    pub fn once(&self, fixture: &'static str, make: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.made.borrow().contains(fixture) {
            make()?;
            self.made.borrow_mut().insert(fixture);
        }
        Ok(())
    }

    pub fn create(&self, file: &str) -> Result<File> {
        Ok(File::create(self.folder.join(file))?)
    }

    pub fn read(&self, file: &str) -> Result<String> {
        Ok(std::fs::read_to_string(self.folder.join(file))?)
    }

    pub fn write_lines(&self, file: &str, lines: impl IntoIterator<Item = impl Display>) -> Result<()> {
        let mut file = BufWriter::new(self.create(file)?);
        for line in lines {
            writeln!(file, "{line}")?;
        }
        Ok(file.flush()?)
    }

    /// `line` is split at spaces, so that no shell is measured.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(&self.folder);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// Runs a step that must succeed, and returns what it prints.
    pub fn run(&self, line: &str) -> Result<Vec<u8>> {
        let output = self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).output()?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(format!("`{line}`: {}", stderr.lines().next().unwrap_or_default()).into());
        }
        Ok(output.stdout)
    }
}
