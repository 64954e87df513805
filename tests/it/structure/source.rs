//! Rust files as tokens, so that comments and the insides of strings are never taken for code.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use crate::support::{files_in, project};

/// Such as `["crate", "model", "Path"]`.
pub type RustPath = Vec<String>;

const TEST_MODULES: [&str; 2] = ["tests", "arbitrary"];

pub struct SourceFile {
    /// Relative to `src/`.
    pub path: String,
    pub text: String,
    /// Without doc comments and tests.
    code: Vec<TokenTree>,
}

pub fn ours() -> Vec<SourceFile> {
    let root = project("src");
    let mut paths = files_in(&root, ".rs");
    paths.sort();
    assert!(paths.len() > 100, "src/ was not found");

    let read = |path: &std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
        SourceFile::new(&name, &std::fs::read_to_string(path).unwrap())
    };
    paths.iter().map(read).collect()
}

pub fn made_up(files: &[(&str, &str)]) -> Vec<SourceFile> {
    files.iter().map(|(path, text)| SourceFile::new(path, text)).collect()
}

impl SourceFile {
    fn new(path: &str, text: &str) -> Self {
        let is_test = path.split(['/', '.']).any(|part| TEST_MODULES.contains(&part));
        let code = if is_test { Vec::new() } else { product_code(text.parse().unwrap()) };
        Self { path: path.into(), text: text.into(), code }
    }

    /// Its module's path, from `crate`.
    pub fn module(&self) -> RustPath {
        let parts = self.path.trim_end_matches(".rs").split('/').filter(|part| !["mod", "lib"].contains(part));
        ["crate"].into_iter().chain(parts).map(String::from).collect()
    }

    /// `None` for the files at the top of `src/`.
    pub fn layer(&self) -> Option<&str> {
        self.path.split_once('/').map(|(folder, _)| folder)
    }

    /// Every path and lone name in the code, with braces expanded, and with `self` and `super` resolved.
    pub fn paths(&self) -> Vec<RustPath> {
        let mut paths = Vec::new();
        collect_paths(&self.code, &[], &mut paths);
        paths.into_iter().map(|path| self.resolve(path)).collect()
    }

    fn resolve(&self, path: RustPath) -> RustPath {
        let steps = path.iter().take_while(|name| *name == "self" || *name == "super").count();
        if steps == 0 || steps == path.len() {
            return path;
        }

        let module = self.module();
        let ups = path[..steps].iter().filter(|name| *name == "super").count();
        [&module[..module.len() - ups], &path[steps..]].concat()
    }

    /// The text of each string literal, as it is spelled.
    pub fn strings(&self) -> Vec<String> {
        let literals = flattened(&self.code).into_iter().filter(|token| matches!(token, TokenTree::Literal(_)));
        literals.filter_map(|literal| Some(literal.to_string().split_once('"')?.1.rsplit_once('"')?.0.into())).collect()
    }

    /// How often these tokens stand in a row.
    pub fn count(&self, words: &[&str]) -> usize {
        let tokens: Vec<_> = flattened(&self.code).iter().map(TokenTree::to_string).collect();
        tokens.windows(words.len()).filter(|window| *window == words).count()
    }
}

fn product_code(stream: TokenStream) -> Vec<TokenTree> {
    let mut code = Vec::new();
    let mut tokens = stream.into_iter();
    while let Some(token) = tokens.next() {
        let TokenTree::Group(group) = token else {
            code.push(token);
            continue;
        };

        let is_attribute = code.last().is_some_and(|last| is_mark(last, '#') || is_mark(last, '!'))
            && group.delimiter() == Delimiter::Bracket;
        let attribute = if is_attribute { group.stream().to_string().replace(' ', "") } else { String::new() };
        if ["test", "cfg(test)", "cfg(any(test,fuzzing))"].contains(&attribute.as_str()) {
            tokens.find(ends_item);
        } else if !attribute.starts_with("doc=") {
            code.push(Group::new(group.delimiter(), product_code(group.stream()).into_iter().collect()).into());
        }
    }
    code
}

fn ends_item(token: &TokenTree) -> bool {
    is_mark(token, ';') || matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

fn inside(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

fn flattened(tokens: &[TokenTree]) -> Vec<TokenTree> {
    let leaves = |token: &TokenTree| match token {
        TokenTree::Group(group) => flattened(&inside(group)),
        leaf => vec![leaf.clone()],
    };
    tokens.iter().flat_map(leaves).collect()
}

/// `prefix` is what stands before the braces that hold `tokens`, in a `use`.
fn collect_paths(mut tokens: &[TokenTree], prefix: &[String], paths: &mut Vec<RustPath>) {
    let mut path = prefix.to_vec();
    while let [token, rest @ ..] = tokens {
        tokens = rest;
        match token {
            TokenTree::Ident(name) => path.push(name.to_string()),
            TokenTree::Group(group) => {
                collect_paths(&inside(group), &path, paths);
                path.truncate(prefix.len());
            }
            _ => {}
        }

        match rest {
            [first, second, after @ ..] if is_mark(first, ':') && is_mark(second, ':') => tokens = after,
            _ if path.len() > prefix.len() => paths.push(std::mem::replace(&mut path, prefix.to_vec())),
            _ => {}
        }
    }
}
