//! Chooses the proxy for a server, as Go programs do.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use crate::model::problem::Problem;

/// The kubeconfig's `proxy-url` always holds. The environment's proxy is not used for loopback or `NO_PROXY`.
pub fn choose(
    server: &Uri,
    configured: Option<&str>,
    env: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, Problem> {
    let variable =
        |name: &str| [name.into(), name.to_lowercase()].iter().find_map(|n| env(n).filter(|v| !v.is_empty()));
    let is_tls = server.scheme_str() == Some("https");
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(if is_tls { 443 } else { 80 });
    let is_direct = host == "localhost"
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        || variable("NO_PROXY")
            .is_some_and(|rules| rules.split(',').any(|rule| exempts(&rule.trim().to_lowercase(), &host, port)));
    let from_env = variable(if is_tls { "HTTPS_PROXY" } else { "HTTP_PROXY" }).filter(|_| !is_direct);
    let Some(proxy) = configured.map(String::from).or(from_env) else { return Ok(None) };
    let proxy = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    let supported = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    match proxy.parse().ok().filter(supported) {
        None => Err(Problem::new("the proxy's address is not an http, https or socks5 URL")),
        proxy => Ok(proxy),
    }
}

fn exempts(rule: &str, host: &str, port: u16) -> bool {
    let ip = host.parse::<IpAddr>().ok();
    if let Ok(network) = rule.parse::<IpNet>() {
        return ip.is_some_and(|ip| network.contains(&ip));
    }
    let name = match rule.rsplit_once(':').filter(|_| rule.parse::<IpAddr>().is_err()) {
        Some((_, only_port)) if only_port != port.to_string() => return false,
        Some((name, _)) => name.trim_matches(['[', ']']),
        None => rule,
    };
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        _ if rule == "*" => true,
        _ if ip.is_some() => name.parse().ok() == ip,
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
        let env = |name: &str| {
            [("https_proxy", "proxy.test:3128"), ("NO_PROXY", no_proxy)]
                .iter()
                .find(|v| v.0 == name)
                .map(|v| v.1.into())
        };
        let server = server.parse().unwrap();
        let expected = is_proxied.then(|| Uri::from_static("http://proxy.test:3128"));
        assert_eq!(choose(&server, None, env).unwrap(), expected, "{server} with NO_PROXY={no_proxy}");
        assert!(choose(&server, Some("socks5://proxy.test"), env).unwrap().is_some());
    }
}
