//! The error type that the user sees: a message that names the cause, and a hint on what to do. Also two helpers for
//! counts and lists in messages.

/// A failure, worded for the user.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub message: String,
    pub hint: Option<String>,
    /// A kubectl command that the hint recommends. It is kept apart so that the run's connection flags can be added.
    pub command: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, command: None }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// A hint that reads "`command` `purpose`", as in "`kubectl get namespaces` lists them".
    pub fn hint_to_run(mut self, command: impl Into<String>, purpose: impl Into<String>) -> Self {
        self.command = Some(command.into());
        self.hint(purpose)
    }

    pub fn hint_with_command(&self) -> Option<String> {
        let hint = self.hint.as_ref()?;
        Some(self.command.as_ref().map_or_else(|| hint.clone(), |command| format!("`{command}` {hint}")))
    }

    /// Prefixes the message with the file or object that it is about.
    pub fn about(mut self, subject: impl std::fmt::Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }
}

/// "1 field", "2 fields".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `items`, and how many more there are.
pub fn abridged<T: ToString>(items: &[T], most: usize) -> String {
    let shown: Vec<_> = items.iter().take(most).map(T::to_string).collect();
    match items.len().saturating_sub(most) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
