//! Chooses the proxy for a server, from the kubeconfig's `proxy-url` or from `HTTPS_PROXY`, `HTTP_PROXY` and
//! `NO_PROXY`. The variables are read by Go's rules, so that we take the same route as kubectl.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use super::non_empty;
use crate::model::problem::Problem;

/// The kubeconfig's `proxy-url` always applies. A proxy from the environment is not used for loopback, or for a host in
/// `NO_PROXY`.
pub fn choose(
    server: &Uri,
    configured: Option<&str>,
    env: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, Problem> {
    let Some(proxy) = configured.map(String::from).or_else(|| from_environment(server, &env)) else {
        return Ok(None);
    };

    let url = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    match url.parse::<Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")) => Ok(Some(url)),
        _ => Err(Problem::new("the proxy's address is not an http, https or socks5 URL")),
    }
}

fn from_environment(server: &Uri, env: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let (proxy_variable, default_port) = match server.scheme_str() {
        Some("https") => ("HTTPS_PROXY", 443),
        _ => ("HTTP_PROXY", 80),
    };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(default_port);

    let rules = in_either_case("NO_PROXY", env).unwrap_or_default().to_lowercase();
    if is_loopback(&host) || rules.split(',').any(|rule| no_proxy_matches(rule.trim(), &host, port)) {
        return None;
    }
    in_either_case(proxy_variable, env)
}

fn in_either_case(name: &str, env: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    non_empty(env(name)).or_else(|| non_empty(env(&name.to_lowercase())))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Whether one entry of `NO_PROXY` matches. An entry is `*`, a network, or an address or domain with an optional port.
fn no_proxy_matches(rule: &str, host: &str, port: u16) -> bool {
    if rule == "*" {
        return true;
    }
    let ip = host.parse::<IpAddr>().ok();
    if let Ok(network) = rule.parse::<IpNet>() {
        return ip.is_some_and(|ip| network.contains(&ip));
    }

    let (name, only_port) = split_port(rule);
    if only_port.is_some_and(|only_port| only_port != port.to_string()) {
        return false;
    }
    match ip {
        Some(ip) => name.parse() == Ok(ip),
        None => is_in_domain(host, name),
    }
}

fn split_port(rule: &str) -> (&str, Option<&str>) {
    let is_bare_address = rule.parse::<IpAddr>().is_ok();
    match rule.rsplit_once(':') {
        Some((name, port)) if !is_bare_address => (name.trim_matches(['[', ']']), Some(port)),
        _ => (rule, None),
    }
}

/// `example.com` matches that domain and its subdomains. `.example.com` matches only the subdomains.
fn is_in_domain(host: &str, name: &str) -> bool {
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[test]
fn the_proxy_is_chosen_as_go_chooses_it() {
    let table = [
        ("https://api.example.test", "", true),
        ("https://api.example.test", "other,", true),
        ("https://api.example.test", "other, EXAMPLE.test,", false),
        ("https://example.test", ".example.test", true),
        ("https://api.example.test", "*.example.test", false),
        ("https://badexample.test", "example.test", true),
        ("https://api.example.test", "example.test:443", false),
        ("https://api.example.test:6443", "example.test:443", true),
        ("https://192.0.2.7", "192.0.2.0/24", false),
        ("https://192.0.2.7", "2.7", true),
        ("https://[2001:db8::1]:6443", "2001:db8::1", false),
        ("https://api.example.test", "*", false),
        ("https://127.0.0.1:6443", "", false),
        ("https://localhost", "", false),
        ("http://api.example.test", "", false),
    ];
    for (server, no_proxy, is_proxied) in table {
        let env = |name: &str| match name {
            "https_proxy" => Some("proxy.test:3128".into()),
            "NO_PROXY" => Some(no_proxy.into()),
            _ => None,
        };
        let server = server.parse().unwrap();
        let expected = is_proxied.then(|| Uri::from_static("http://proxy.test:3128"));
        assert_eq!(choose(&server, None, env).unwrap(), expected, "{server} with NO_PROXY={no_proxy}");
        assert!(choose(&server, Some("socks5://proxy.test"), env).unwrap().is_some());
    }
}
