//! Deep JSON, built as text, since a value that deep would overflow a test's own stack.

pub const TOO_DEEP: &str = "nested deeper than the limit of 1,000 levels";

pub fn nested(open: &str, innermost: &str, close: &str, levels: usize) -> String {
    format!("{}{innermost}{}", open.repeat(levels), close.repeat(levels))
}

pub fn object_with(name: &str, spec: &str) -> String {
    format!(r#"{{"apiVersion": "a.test/v1", "kind": "A", "metadata": {{"name": "{name}"}}, "spec": {spec}}}"#)
}
