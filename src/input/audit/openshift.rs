//! Handles the output of `oc adm node-logs`, which puts the node's name and a space before each audit event.

/// How many bytes come before the event, if the line starts with a node's name.
pub fn node_prefix(line: &[u8]) -> Option<usize> {
    let name = line.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b".-".contains(byte)).count();
    (name > 0 && line[name..].starts_with(b" {")).then_some(name + 1)
}
