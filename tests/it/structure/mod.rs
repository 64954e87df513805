//! The code keeps its shape. Each check runs on `src/`, and on made-up files that break it.

mod layers;
mod names;
mod source;

use self::source::SourceFile;

#[track_caller]
fn assert_none(violations: Vec<String>) {
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}

fn without_a_stated_job(files: &[SourceFile]) -> Vec<String> {
    let states_job = |file: &SourceFile| {
        let opening = file.text.lines().next().and_then(|line| line.strip_prefix("//! "));
        opening.is_some_and(|job| !job.trim().is_empty())
    };
    files.iter().filter(|file| !states_job(file)).map(|file| file.path.clone()).collect()
}

/// `missing_docs` cannot hold this, as it passes over private modules.
#[test]
fn every_file_opens_with_its_job() {
    assert_none(without_a_stated_job(&source::ours()));
}

#[test]
fn a_file_with_no_job_is_caught() {
    let files = source::made_up(&[
        ("good.rs", "//! Adds numbers.\nfn add() {}"),
        ("silent.rs", "/// Adds numbers.\nfn add() {}"),
        ("blank.rs", "//! \nfn add() {}"),
        ("empty.rs", ""),
    ]);
    assert_eq!(without_a_stated_job(&files), ["silent.rs", "blank.rs", "empty.rs"]);
}
