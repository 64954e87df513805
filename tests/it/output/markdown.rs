//! `-o markdown`, as a CommonMark parser reads it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::support::*;

const HOSTILE: [&str; 10] = [
    "@everyone",
    "<img src=x>",
    "[a](http://a.example)",
    "a | b",
    "`` ` **a**",
    "www.example.com #1",
    "\n```\n# a\n",
    "~~a~~ _b_ $c$ :smile:",
    "1. &amp; \\",
    "` <b>",
];

fn config_map(name: &str, data: &Value, manager: Option<&str>) -> String {
    let mut object =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "shop"}, "data": data});
    if let Some(manager) = manager {
        let held: Value = data.as_object().unwrap().keys().map(|key| (format!("f:{key}"), json!({}))).collect();
        let entry = json!({"manager": manager, "operation": "Update", "apiVersion": "v1", "time": "2026-01-01T00:00:00Z", "fieldsV1": {"f:data": held}});
        object["metadata"]["managedFields"] = json!([entry]);
    }
    format!("{object}\n")
}

/// What a reader sees outside code, and what inside. Any markup that we do not write ourselves fails the test.
fn read(markdown: &str) -> (String, Vec<String>) {
    let (mut prose, mut code, mut is_in_block) = (String::new(), Vec::new(), false);
    for event in Parser::new_ext(markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if !is_in_block => prose += &format!("{text} "),
            Event::Text(text) | Event::Code(text) => code.push(text.to_string()),
            Event::Start(Tag::Heading { level, .. }) => assert_eq!(level as usize, 4, "{markdown}"),
            Event::Start(Tag::Paragraph | Tag::Strong | Tag::List(None) | Tag::Item) | Event::End(_) => {}
            Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell) => {}
            other => panic!("{other:?} in:\n{markdown}"),
        }
    }
    (prose, code)
}

#[test]
fn names_keys_and_values_stay_text_in_every_command() {
    for text in HOSTILE {
        let mut home = Home::new();
        home.set("KUBECTL_OWNERS_NOW", "2026-01-01T00:10:00Z");
        home.write("live.json", config_map(text, &json!({text: text, "file": format!("a\n{text}\n")}), Some(text)));
        home.write("manifest.json", config_map(text, &json!({text: "declared", "file": "a\nb\n"}), None));

        for command in ["drift -f manifest.json", "plan -f manifest.json", "scan --manager '*'", "history cm"] {
            let markdown = home.owners(&format!("{command} -i live.json -o markdown")).stdout;

            let (prose, code) = read(&markdown);
            assert!(
                !prose.contains(['@', '#', '<', '*', '`', '|', '$', '\\']) && !prose.contains("www."),
                "{markdown}"
            );
            assert!(prose.contains("shop") || code.iter().any(|span| span.contains("shop")), "{command}: {markdown}");

            if command.starts_with("drift") && text.trim_end().contains('\n') {
                assert!(code.iter().any(|block| block.contains("- declared\n")), "{markdown}");
            } else if command.starts_with("drift") {
                let change = |span: &&String| span.starts_with("declared -> ");
                let shown = code.iter().find(change).unwrap_or_else(|| panic!("{markdown}"));
                assert_eq!(yaml(&shown["declared -> ".len()..]), text, "{markdown}");
            }
        }
    }
}

#[test]
fn a_large_result_fits_a_comment_and_says_what_it_left_out() {
    let data = |value: &str| (0..60).map(|key| (format!("key-{key}"), value.repeat(50))).collect::<Value>();
    let all = |value, manager| {
        (0..100).map(|name| config_map(&format!("map-{name}"), &data(value), manager)).collect::<String>()
    };
    let home = Home::new();
    home.write("live.json", all("a", Some("kubectl-edit")));
    home.write("manifests.json", all("b", None));

    let comment = home.owners("drift -i live.json -f manifests.json -o markdown").exits(1);
    let shown = comment.stdout.matches("#### ").count();
    assert!(shown > 1 && comment.stdout.len() < 65_536, "{shown}, {}", comment.stdout.len());
    comment.says("And 20 more rows.").says(&format!("{} more objects did not fit", 100 - shown)).says("100 drifted");
}

#[test]
fn an_error_is_in_the_comment_too() {
    let home = Home::new();
    home.write("cut.json", "{\"kind\": ");
    let outcome = home.owners(&format!("drift -i cut.json -i {} -o markdown", project("sample/web.yaml").display()));

    let (prose, code) = read(&outcome.exits(2).stdout);
    assert!(prose.contains("This result is incomplete, because of 1 error"), "{prose}");
    assert!(code.iter().any(|span| span.contains("cut.json")), "{code:?}");
}

#[test]
fn warnings_are_in_the_comment_and_objects_make_way_for_them() {
    let data = |value: &str| (0..30).map(|key| (format!("key-{key}"), value.repeat(50))).collect::<Value>();
    let all = |value, manager| {
        (0..30).map(|name| config_map(&format!("map-{name}"), &data(value), manager)).collect::<String>()
    };
    let home = Home::new();
    home.write("live.json", all("a", Some("kubectl-edit")));
    home.write("manifests/all.json", all("b", None));
    home.write("manifests/more/other.json", config_map("other", &json!({}), None));

    let filters: String = (0..300).map(|number| format!(" --ignore-field .data.unused-{number}")).collect();
    let comment = home.owners(&format!("drift -i live.json -f manifests -o markdown {filters}"));
    assert!(comment.stderr.lines().count() > 300 && comment.stdout.len() < 65_536, "{}", comment.stdout.len());

    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
    let written = letters(&comment.stdout);
    comment.stderr.lines().filter(|line| !line.contains("hint:")).for_each(|line| {
        assert!(written.contains(&letters(line.trim_start_matches("error: "))), "{line}");
    });
    read(&comment.stdout);
    comment.says("more objects did not fit").says("30 drifted").says("#### ");
}

#[test]
fn a_table_that_is_too_large_keeps_its_first_rows() {
    let data = |value: &str| (0..40).map(|key| (format!("{}-{key}", "key".repeat(150)), value)).collect::<Value>();
    let home = Home::new();
    home.write("live.json", config_map("a", &data("live"), Some("kubectl-edit")));
    home.write("manifest.json", config_map("a", &data("declared"), None));

    home.owners("drift -i live.json -f manifest.json -o markdown").exits(1).says("declared -> live").says("more rows.");
}
