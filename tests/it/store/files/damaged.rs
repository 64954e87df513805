//! What cannot be read is an error with its position, and hides nothing else.

use super::*;

#[test]
fn a_file_that_is_no_object_is_named_with_its_cause() {
    let (home, clean) = (Home::new(), sample());
    let list = format!("apiVersion: v1\nitems:\n{}", block_item(&clean));

    let table: [(&[u8], &str); 18] = [
        (b"", "bad: is empty"),
        (b"# nothing\n---\n", "bad: is empty"),
        (b"NAME   DATA   AGE\nweb    1      3d\n", "bad: line 1: this is kubectl's table output"),
        (b"name: chart\nversion: 1\n", "bad, document 1 (line 1): not a Kubernetes object: it has no kind"),
        (b"\n\na: [1,\nb: }\n", "bad: line 3, column 4: invalid YAML"),
        (b"{\"a\":\n  1 2 \"\n", "bad: line 2"),
        (b"a: \xff\n", "bad: line 1: the text is not UTF-8"),
        (b"a\0:\0 \0b\0\n\0", "UTF-16 without a byte order mark"),
        (b"{apiVersion: apps/v1, kind: deployment, metadata: {name: a}}", "write Deployment"),
        (b"{apiVersion: a/v1, kind: 'A.', metadata: {name: a}}", "is not a kind"),
        (b"apiVersion:\xc2\xa0v1\nkind: Pod\n", "no-break spaces"),
        (b"// mine\n{\n\"a\": 1\n}\n", "// does not start a comment"),
        (b"a: {{ .Values.a }}\n", "render it first"),
        (&captured("pod-admission").into_bytes()[..900], "the JSON ends before it is complete"),
        (&clean.as_bytes()[..clean.len() / 2], "may be cut short"),
        (&clean.as_bytes()[..clean.len() - 20], "may be cut short"),
        (list.as_bytes(), "the list has no kind"),
        (&clean.repeat(2).into_bytes(), "two objects run together"),
    ];

    for (bytes, message) in table {
        home.write("bad", bytes);
        home.owners("-i bad").exits(2).says(message);
    }
    home.owners("-i nowhere.yaml").exits(2).says("nowhere.yaml: cannot be read");
}

#[test]
fn an_archive_is_named_as_one() {
    let home = Home::new();
    home.write("backup/web.yaml", sample());
    home.write("backup.zip", b"PK\x03\x04\x14\0\0\0\x08\0");
    home.sh("tar -cf backup.tar backup && tar -czf backup.tar.gz backup").exits(0);

    for (file, name) in
        [("backup.tar", "a tar archive"), ("backup.tar.gz", "a tar archive"), ("backup.zip", "a zip archive")]
    {
        for command in
            [format!("-i {file}"), format!("plan -i backup -f {file}"), format!("history -i backup --audit-log {file}")]
        {
            home.owners(&command).exits(2).says(&format!("{file}: is {name}")).says("unpack it").never_says("UTF-16");
        }
        home.sh(&format!("cat {file} | kubectl-owners -i -")).exits(2).says(&format!("standard input: is {name}"));
    }
}

#[test]
fn a_line_that_is_not_known_is_an_error_at_that_line() {
    let (home, clean) = (Home::new(), sample());
    let table = [
        (format!("Here is the output\n{clean}"), "line 1: invalid YAML: this line is not part of an object"),
        (format!("$ kubectl get cm\n\nsee below\n{clean}"), "line 3: invalid YAML"),
        (format!("$ kubectl get cm\n{}\n{{\"a\": 1 ]", named("a")), "line 3"),
        ("$ kubectl get cm\nNAME   DATA\nweb    1\n".into(), "line 2: this is kubectl's table output"),
        ("$ kubectl get cm -o yaml\n".into(), "holds no objects"),
        (
            format!("{}\n==== START logs for container a of pod b/c ====\nx\n", named("a")),
            "line 2: the container's log",
        ),
        (json!({"items": [named("a")], "totalItems": 2}).to_string(), "one page of a longer list"),
    ];

    for (text, message) in table {
        home.piping(text, "").exits(2).says(message);
    }
}

#[test]
fn a_kyaml_list_shows_its_whole_items_beside_a_damaged_or_missing_one() {
    let home = Home::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| kyaml_fields(&named(name)));

    let damaged = kyaml_list(&[a.clone(), "kind: *a,\n".into(), c.clone()]);
    assert_eq!(names_in(&home.piping(damaged, "-o json").exits(2).says("line 9, column")), ["a", "c"]);

    let whole = kyaml_list(&[a, b, c]);
    for (cut_before, shown) in
        [("\"c\"}", &["a", "b"][..]), ("  }],", &["a", "b"]), ("  kind: \"List", &["a", "b", "c"])]
    {
        let cut = &whole[..whole.find(cut_before).unwrap()];
        assert_eq!(names_in(&home.piping(cut, "-o json").exits(2)), shown, "{cut}");
    }
}

#[test]
fn good_objects_are_shown_beside_bad_ones() {
    let home = Home::new();
    let cut_record = &yaml(&captured("pod-admission")).to_string()[..200];
    home.write("all/a.yaml", format!("a: [\n---\n{}", sample()));
    home.write("all/b.json", format!("{cut_record}\n{}\n", named("b")));
    home.write("all/notes.txt", "not a manifest");

    let shown = home.owners("-i all -o json").exits(2);
    assert_eq!(names_in(&shown), ["web", "b"]);
    assert_eq!(items(&shown.json()["errors"]).len(), 2);
}
