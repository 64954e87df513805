//! `-k`, where it needs no real kubectl.

use crate::support::*;

#[test]
fn it_combines_with_other_flags_as_in_kubectl() {
    let home = Home::new();
    for command in ["show", "drift", "plan", "why image", "watch", "fix"] {
        home.owners(&format!("{command} -k a -f b")).exits(2).says("only one of -f and -k");
        home.owners(&format!("{command} -k a -R")).exits(2).says("-k cannot be used with -R");
    }
    home.owners("drift cm -k a").exits(2).says("-k names the objects");
    home.owners("drift --all-kinds -k a").exits(2).says("--all-kinds takes no");
    home.owners("plan").exits(2).says("--kustomize");
}

#[test]
fn a_missing_or_failing_kubectl_is_an_error_and_its_output_is_not_used() {
    let home = Home::new();
    home.write("a.json", captured("configmap-shared"));
    let drift = |folder: &str| home.sh(&format!("PATH=$PWD/bin {BINARY} drift -i a.json -k {folder}")).exits(2);
    drift("app").says("-k needs kubectl, which cannot be run: it is not on PATH");

    home.write("bin/kubectl", "#!/bin/sh\n/bin/cat a.json; echo \"error: no $2\" >&2; exit 1");
    home.sh("chmod +x bin/kubectl").exits(0);
    assert_eq!(drift("app").says("`kubectl kustomize app` failed: no app").stdout, "");
    drift("https://hunter2@git.invalid/app").says("no https://git.invalid/app").never_says("hunter2");

    home.write("bin/kubectl", "#!/bin/sh\n");
    drift("app").says("kubectl kustomize app: printed no objects");
}

#[test]
fn the_shell_completes_the_new_flags_and_their_files() {
    let home = Home::new();
    for (typed, offer) in [("plan --kus", "--kustomize"), ("drift --all-k", "--all-kinds"), ("--conf", "--config")] {
        assert!(home.owners(&format!("__complete {typed}")).stdout.starts_with(offer), "{typed}");
    }
    for typed in ["drift -k ''", "scan --config ''"] {
        assert_eq!(home.owners(&format!("__complete {typed}")).stdout, ":0\n", "{typed}");
    }
}
