//! Quotes text for the command lines that we print, so that a POSIX shell reads it as one literal word.

use super::value::is_unsafe_char;

/// One word. Characters that must not be printed are written in octal.
pub fn quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.chars().map(inside_quotes).collect::<String>()) }
}

fn inside_quotes(c: char) -> String {
    match c {
        '\'' => r"'\''".to_string(),
        // A command substitution would drop a line break, which is the third character of a script's IFS.
        '\n' => r#"'"${IFS#??}"'"#.to_string(),
        _ if is_unsafe_char(c) => {
            let octal: String = c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect();
            format!("'\"$(printf '{octal}')\"'")
        }
        _ => c.to_string(),
    }
}
