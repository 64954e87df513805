//! Finds the paths in a conflict error, however many logs it has been quoted through.

/// The paths as the server spelled them, in order and without repeats.
pub fn paths(pasted: &str) -> Vec<String> {
    let text = unquoted(&without_colours(pasted));
    let mut paths: Vec<String> = Vec::new();
    let mut rest = text.find("conflict").map_or("", |start| &text[start..]);
    // One conflict ends `...: .path`; several are listed as `- .path`.
    while let Some(at) = rest.find(" .") {
        let (path, after) = rest[at + 1..].split_at(path_length(&rest[at + 1..]));
        let path = path.trim_end_matches(['.', ':']);
        let is_introduced = rest[..at].trim_end_matches(' ').ends_with([':', '-']);
        if is_introduced
            && path.chars().nth(1).is_some_and(char::is_alphabetic)
            && !paths.iter().any(|known| known == path)
        {
            paths.push(path.into());
        }
        rest = after;
    }
    paths
}

fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next().unwrap_or_default();
    [first]
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once(char::is_alphabetic).map_or("", |(_, rest)| rest)))
        .collect()
}

/// Undoes one level of quoting for as long as the quote before the manager's name is still escaped.
fn unquoted(text: &str) -> String {
    let mut text = text.replace("&#34;", "\"").replace("&quot;", "\"");
    while text.contains(" with \\") || text.contains(":\\n- .") {
        let (mut plain, mut chars) = (String::new(), text.chars());
        while let Some(c) = chars.next() {
            plain.extend(match c {
                '\\' if chars.as_str().starts_with("u0022") => chars.nth(4).map(|_| '"'),
                '\\' => chars.next().map(|escaped| if matches!(escaped, 'n' | 'r' | 't') { '\n' } else { escaped }),
                _ => Some(c),
            });
        }
        text = plain;
    }
    text
}

/// A path ends at white space or punctuation, except inside its brackets.
fn path_length(text: &str) -> usize {
    let (mut in_brackets, mut in_string, mut escaped) = (false, false, false);
    let is_end = |&(_, c): &(usize, char)| {
        match c {
            '\n' => return true,
            _ if escaped => escaped = false,
            '\\' if in_string => escaped = true,
            '"' if in_brackets => in_string = !in_string,
            '[' | ']' if !in_string && in_brackets != (c == '[') => in_brackets = c == '[',
            _ if !in_brackets => return c.is_whitespace() || "\"',;)]}`".contains(c),
            _ => {}
        }
        false
    };
    text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEVERAL: &str = "error: Apply failed with 3 conflicts: conflicts with \"kubectl-set\" using apps/v1:\n\
        - .spec.containers[name=\"a ]b\"].image\n- .metadata.labels.app.kubernetes.io/name\n\
        conflicts with \"kubectl\" with subresource \"scale\" using apps/v1:\n- .spec.replicas\n\
        Please review the fields above--they currently have other managers.";
    const EXPECTED: [&str; 3] =
        [".spec.containers[name=\"a ]b\"].image", ".metadata.labels.app.kubernetes.io/name", ".spec.replicas"];

    #[test]
    fn finds_paths_through_prefixes_colours_and_quoting() {
        let quoted = |text: &str| serde_json::json!({"error": text}).to_string();
        let prefixed: String =
            SEVERAL.lines().map(|line| format!("12:00:01 [deploy] \x1b[31m{line}\x1b[0m\r\n")).collect();
        for text in [SEVERAL.into(), prefixed, quoted(SEVERAL), quoted(&quoted(SEVERAL)), SEVERAL.replace('\n', " ")] {
            assert_eq!(paths(&text), EXPECTED, "{text}");
        }
        let single =
            r#"level=WARN error="Apply failed with 1 conflict: conflict with \"ci\" using v1: .data.key" && x: ./run"#;
        assert_eq!(paths(single), [".data.key"]);
        assert!(paths("error: .spec.replicas is invalid").is_empty());
    }
}
