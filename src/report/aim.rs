//! How every command that we print reaches the cluster that was read, as the same user. It holds no credential.

use super::shell::quote;
use crate::model::problem::Problem;

/// It stops a pasted command, where an empty token would quietly run it as someone else.
const TOKEN_FLAG: &str = r#"--token="${TOKEN:?}""#;

#[derive(Clone, Default)]
pub struct Aim {
    pub kubeconfigs: Kubeconfigs,
    /// Names without dashes, and values.
    pub flags: Vec<(&'static str, String)>,
    /// The cluster was reached with `--token`, which is not written down.
    pub needs_token: bool,
    /// The kubeconfig context that was read. Saved objects and a pod's own cluster have none.
    pub context: Option<String>,
    /// The file given with `--config`, without which our own commands would judge otherwise.
    pub config: Option<String>,
}

#[derive(Clone, Default)]
pub enum Kubeconfigs {
    #[default]
    None,
    /// The file that kubectl reads when none is named.
    Usual(String),
    One(String),
    /// A value for KUBECONFIG, which unlike the flag can name several files.
    Several(String),
}

impl Aim {
    pub fn names_no_cluster(&self) -> bool {
        self.flags.is_empty() && matches!(self.kubeconfigs, Kubeconfigs::None)
    }

    /// `command` is a kubectl command, already quoted, for pasting into the shell that ran us.
    pub(super) fn line(&self, command: &str) -> String {
        let line = self.spell(command, &self.kubeconfigs);
        if self.needs_token { format!("{line} {TOKEN_FLAG}") } else { line }
    }

    /// The same for a script, which may run in any environment and is given a token as an argument.
    pub(super) fn script_line(&self, command: &str) -> String {
        match &self.kubeconfigs {
            Kubeconfigs::Usual(file) => self.spell(command, &Kubeconfigs::One(file.clone())),
            named => self.spell(command, named),
        }
    }

    fn spell(&self, command: &str, kubeconfigs: &Kubeconfigs) -> String {
        let mut line = match kubeconfigs {
            Kubeconfigs::None | Kubeconfigs::Usual(_) => command.into(),
            Kubeconfigs::One(file) => format!("{command} {}", quote(&format!("--kubeconfig={file}"))),
            Kubeconfigs::Several(files) => format!("KUBECONFIG={} {command}", quote(files)),
        };
        for (name, value) in &self.flags {
            line += &format!(" {}", quote(&format!("--{name}={value}")));
        }
        line
    }

    /// Aims the command in a problem's hint.
    pub fn direct(&self, problem: Problem) -> Problem {
        Problem { command: problem.command.map(|command| self.line(&command)), ..problem }
    }
}
