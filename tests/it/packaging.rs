//! The release archive and its krew manifest.

use crate::support::*;

/// Needs no cluster, only real kubectl.
#[test]
#[ignore = "live: run scripts/test"]
fn the_archive_and_its_manifest_meet_krews_rules_and_install() {
    let home = Home::new();
    let url = "https://example.invalid/owners/releases/download/v1";
    home.sh(&format!("cd {} && cp -r scripts sample Cargo.toml LICENSE plugin.yaml ~", project("").display())).exits(0);
    home.sh("scripts/release manifest not-a-url").exits(2);
    home.sh(&format!("scripts/release archive {BINARY} linux amd64 && scripts/release archive LICENSE windows arm64"))
        .exits(0);
    home.sh("scripts/release manifest https://example.invalid/earlier").exits(0);
    home.sh(&format!("scripts/release manifest {url}/ && cmp plugin.yaml dist/owners.yaml")).exits(0);

    let manifest = yaml(&std::fs::read_to_string(home.path("plugin.yaml")).unwrap());
    let spec = &manifest["spec"];
    assert_eq!(
        [&manifest["apiVersion"], &manifest["kind"], &manifest["metadata"]["name"]],
        ["krew.googlecontainertools.github.com/v1alpha2", "Plugin", "owners"]
    );
    assert_eq!(spec["version"], concat!("v", env!("CARGO_PKG_VERSION")));
    assert_eq!(spec["homepage"], "https://example.invalid/owners");
    let summary = text(&spec["shortDescription"]);
    assert!(summary.len() <= 50 && summary.contains("field") && !summary.contains('\n'));
    assert!(text(&spec["caveats"]).contains("kubectl_complete-owners"));
    assert_eq!(column(&spec["platforms"], "bin"), ["kubectl-owners", "kubectl-owners.exe"]);
    for platform in items(&spec["platforms"]) {
        let ([os, arch], bin) =
            (["os", "arch"].map(|label| text(&platform["selector"]["matchLabels"][label])), text(&platform["bin"]));
        let archive = text(&platform["uri"]).replace(url, "dist");
        assert!(archive.ends_with(&format!("_{os}_{arch}.tar.gz")));
        assert_eq!(
            home.sh(&format!("sha256sum {archive} || shasum -a 256 {archive}")).stdout[..64],
            text(&platform["sha256"])
        );
        let unpacked = home.sh(&format!("mkdir -p store/{os} && tar -C store/{os} -xzf {archive} && cd store/{os} && find . -type f | LC_ALL=C sort && find . -type l"));
        assert_eq!(unpacked.exits(0).stdout, format!("./LICENSE\n./{bin}\n"));
    }
    // As krew does: one link in a folder on PATH.
    let installed = "mkdir bin && ln -s ~/store/linux/kubectl-owners bin/ && kubectl=$(command -v kubectl) && PATH=~/bin $kubectl owners -i sample/web.yaml";
    home.sh(installed).exits(0).says(".image kubectl-set nginx:1.28");
    let version = home.sh("kubectl owners version").exits(0).stdout;
    assert_eq!(version, concat!("kubectl-owners ", env!("CARGO_PKG_VERSION"), "\n"));
}
