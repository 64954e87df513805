//! Reads the audit logs that the user names.

use std::path::PathBuf;

use super::run::Run;
use crate::input::audit::{self, AuditLog, WriteFilter};
use crate::report::Notice;

/// Shows progress meanwhile, and reports the files that failed. Damaged lines are left for the caller's notes.
pub fn read_logs(paths: &[PathBuf], run: &Run, is_wanted: WriteFilter) -> AuditLog {
    let log = audit::read(paths, is_wanted, &|bytes| run.audience.progress(Some(Notice::ReadingAuditLog { bytes })));
    run.audience.progress(None);

    log.failures.iter().for_each(|problem| run.problem(problem.clone()));
    if !log.other_files.is_empty() {
        run.audience.notice(Notice::NotAuditLogs { files: log.other_files.clone() });
    }
    log
}
