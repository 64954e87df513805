//! The docs are true.

mod recipes;

use std::path::Path;

use crate::support::*;

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn docs() -> Vec<String> {
    files_in(&project("docs"), ".md").into_iter().chain([project("README.md")]).map(read).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Ages grow, and with them the columns that hold them.
fn timeless(text: &str) -> String {
    let is_age = |word: &&str| {
        word.trim_start_matches('(').strip_suffix(['s', 'm', 'h', 'd']).is_some_and(|n| n.parse::<u32>().is_ok())
    };
    text.split_whitespace().filter(|word| !is_age(word)).collect::<Vec<_>>().join(" ")
}

const OPENING_COMMAND: &str = "$ kubectl owners cm test-cm\n";
const COMMANDS: [&str; 8] = ["show", "drift", "plan", "why", "history", "scan", "watch", "fix"];

/// A `console` block is a command and what it prints on a terminal of 80 columns. `...` stands for lines left out.
#[test]
#[cfg(target_os = "linux")]
fn the_transcripts_in_the_docs_are_what_the_program_prints() {
    let mut home = Home::new();
    home.set("KUBECTL_OWNERS_NOW", "2026-12-25T05:00:00Z");
    home.sh(&format!("cp -r {} .", project("sample").display())).exits(0);
    let pages = docs();
    let transcripts = pages.iter().flat_map(|page| blocks(page, "console"));
    let transcripts: Vec<_> = transcripts.filter(|block| !block.starts_with(OPENING_COMMAND)).collect();
    assert!(transcripts.len() >= 2);
    for (command, expected) in transcripts.iter().map(|block| block.split_once('\n').unwrap()) {
        let printed = home.on_terminal(80, command.strip_prefix("$ kubectl owners").unwrap()).stdout;
        let mut rest = timeless(&printed);
        for part in expected.split("...\n").map(timeless) {
            rest = rest
                .split_once(&part)
                .unwrap_or_else(|| panic!("{command} does not print\n{part}\nbut\n{printed}"))
                .1
                .into();
        }
    }
}

#[test]
#[ignore = "live: run scripts/test"]
#[cfg(target_os = "linux")]
fn the_readme_opens_with_what_a_real_cluster_gives() {
    // The annotation has the namespace in it, so this one is as long as `default`.
    let lab = lab::Lab::new("example");
    let data = "--from-literal color=blue --from-literal size=small";
    lab.sh(&format!("kubectl create cm test-cm {data} --dry-run=client -o yaml | kubectl apply -f -")).exits(0);
    lab.kubectl(r#"patch cm test-cm -p '{"data": {"color": "red", "debug": "on"}}'"#);

    let readme = read(project("README.md"));
    let expected = blocks(&readme, "console")[0].strip_prefix(OPENING_COMMAND).unwrap();
    let printed = lab.on_terminal(80, "cm test-cm").stdout.replace("in example", "in default");

    // Entries of one second may come in either order.
    let lines = |text: &str| text.lines().map(timeless).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(lines(&printed), lines(expected), "{printed}");
}

#[test]
fn every_example_is_accepted_and_every_flag_is_documented() {
    let home = Home::new();
    let helps = COMMANDS.map(|command| {
        home.owners(&format!("{command} --help")).exits(0).says("Examples:").says("Usage: kubectl owners").stdout
    });
    let pages = docs();
    let examples =
        pages.iter().flat_map(|page| blocks(page, "sh")).chain(helps.iter().map(String::as_str)).flat_map(str::lines);
    let examples: Vec<_> = examples
        .filter(|line| !line.contains("Usage:"))
        .filter_map(|line| line.split_once("kubectl owners "))
        .collect();
    assert!(examples.len() > 25);
    for (_, arguments) in examples {
        // With no cluster each of them fails, but not over its arguments.
        let arguments = arguments.split(['>', '|']).next().unwrap();
        home.piping(captured("configmap-shared"), arguments)
            .never_says("try '--help'")
            .never_says("see `kubectl owners --help`");
    }
    let manual = read(project("docs/reference/commands.md"));
    let flags = helps.iter().flat_map(|help| help.lines()).filter(|line| line.trim_start().starts_with('-'));
    for flag in flags.filter_map(|line| line.split([' ', '[']).find(|word| word.starts_with("--"))) {
        assert!(manual.contains(flag), "the page on commands lacks {flag}");
    }
}

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.chars().filter(|letter| letter.is_alphanumeric() || "-_".contains(*letter)).collect()
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let mut links = Vec::new();
    for page in files_in(&project("docs"), ".md").into_iter().chain(["README.md", "CHANGELOG.md"].map(project)) {
        for event in pulldown_cmark::Parser::new(&read(&page)) {
            if let pulldown_cmark::Event::Start(pulldown_cmark::Tag::Link { dest_url, .. }) = event {
                links.push((page.clone(), dest_url.to_string()));
            }
        }
    }
    assert!(links.len() > 50);

    links.retain(|(page, link)| {
        let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
        let Ok(text) = std::fs::read_to_string(if file.is_empty() { page.clone() } else { page.with_file_name(file) })
        else {
            return true;
        };
        !wanted.is_empty() && !text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
    });
    assert!(links.is_empty(), "{links:#?}");
}
