//! A repository's address, which cannot be made with its credentials in it.

use std::fmt;

#[derive(Clone, PartialEq)]
pub struct RepositoryAddress(String);

impl RepositoryAddress {
    pub(super) fn new(url: &str) -> Self {
        let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + "://".len()));

        // A password may hold any character, so all before the last `@` goes. Only a digest follows one rightly.
        let (rest, digest) = rest.split_at(rest.rfind("@sha256:").unwrap_or(rest.len()));
        let (user, place) = match rest.rsplit_once('@') {
            Some(("git", place)) => ("git@", place),
            Some((_, place)) => ("", place),
            None => ("", rest),
        };

        let whole = format!("{scheme}{user}{place}{digest}");
        Self(whole.split(['?', '#']).next().unwrap_or_default().into())
    }
}

impl fmt::Display for RepositoryAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[test]
fn credentials_go_and_the_place_stays() {
    let table = [
        ("https://git.example.com/a.git", "https://git.example.com/a.git"),
        ("https://bot:s3cret@git.example.com/a.git", "https://git.example.com/a.git"),
        ("https://token@git.example.com:8443/a", "https://git.example.com:8443/a"),
        ("https://bot:a/b@c#d?e@git.example.com/a", "https://git.example.com/a"),
        ("https://git.example.com/a?private_token=s3cret", "https://git.example.com/a"),
        ("ssh://git@git.example.com/a", "ssh://git@git.example.com/a"),
        ("git@git.example.com:a.git", "git@git.example.com:a.git"),
        ("git:s3cret@git.example.com:a.git", "git.example.com:a.git"),
        ("oci://bot:s3cret@oci.example.com/a@sha256:12", "oci://oci.example.com/a@sha256:12"),
    ];
    for (url, expected) in table {
        assert_eq!(RepositoryAddress::new(url).to_string(), expected);
    }
}
