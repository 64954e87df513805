//! Builds the HTTP client: TCP, an optional proxy, TLS, gzip and the impersonation headers.
//!
//! We do not use kube's stock client. It leaves Nagle's algorithm on, which delays requests, retries for minutes, and
//! sends loopback traffic through the proxy.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use super::pem::ClientCertificate;
use super::settings::Settings;
use super::{proxy, tls};
use crate::model::problem::Problem;
use crate::model::value::to_base64;

/// The time allowed for the TCP, proxy and TLS handshakes together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const KEEPALIVE: Duration = Duration::from_secs(30);
const SOCKS_PORT: u16 = 1080;

/// Opens a byte stream to the server, directly or through a proxy.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// Must be called inside the tokio runtime.
pub fn build(settings: &Settings, certificate: Option<&ClientCertificate>) -> Result<kube::Client, Problem> {
    let connector = ServiceBuilder::new().timeout(CONNECT_TIMEOUT).service(tls_dialer(settings, certificate)?);
    let pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new());
    let http = pool.build::<_, Body>(BoxCloneSyncService::new(connector));

    let url = settings.server().parse().map_err(|_| Problem::new("the cluster's server is not a URL"))?;
    let config = kube::Config::new(url);
    let impersonation = impersonation_headers(&settings.user)?;
    let impersonate = move |mut request: http::Request<Body>| {
        request.headers_mut().extend(impersonation.clone());
        request
    };

    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(settings.cluster.disable_compression != Some(true)))
        .map_request(impersonate)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &settings.namespace))
}

fn tls_dialer(settings: &Settings, certificate: Option<&ClientCertificate>) -> Result<HttpsConnector<Dialer>, Problem> {
    let tls = tls::client_config(settings, certificate)?;
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();

    if let Some(name) = &settings.cluster.tls_server_name {
        let name = ServerName::try_from(name.clone())
            .map_err(|_| Problem::new(format!("tls-server-name \"{name}\" is not a host name")))?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(builder.enable_http1().wrap_connector(dialer(settings, tls)?))
}

fn dialer(settings: &Settings, tls: ClientConfig) -> Result<Dialer, Problem> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));

    let configured = settings.cluster.proxy_url.as_deref();
    match proxy::choose(&settings.url, configured, |name| std::env::var(name).ok())? {
        None => Ok(Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from))),
        Some(proxy) if matches!(proxy.scheme_str(), Some("socks5" | "socks5h")) => socks_dialer(&proxy, tcp),
        Some(proxy) => tunnel_dialer(&proxy, HttpsConnector::from((tcp, tls))),
    }
}

fn socks_dialer(proxy: &Uri, tcp: HttpConnector) -> Result<Dialer, Problem> {
    let address = format!("socks5://{}:{}", proxy.host().unwrap_or_default(), proxy.port_u16().unwrap_or(SOCKS_PORT));
    let mut socks = SocksV5::new(address.parse().map_err(|_| invalid_proxy())?, tcp);

    if let Some((user, password)) = proxy_credentials(proxy) {
        socks = socks.with_auth(user, password);
    }
    Ok(Dialer::new(socks.map_response(MaybeHttpsStream::Http).map_err(proxy_error)))
}

fn tunnel_dialer(proxy: &Uri, to_proxy: HttpsConnector<HttpConnector>) -> Result<Dialer, Problem> {
    let mut tunnel = Tunnel::new(proxy.clone(), to_proxy);

    if let Some((user, password)) = proxy_credentials(proxy) {
        let header = format!("Basic {}", to_base64(format!("{user}:{password}")));
        tunnel = tunnel.with_auth(header.try_into().map_err(|_| invalid_proxy())?);
    }
    Ok(Dialer::new(tunnel.map_err(proxy_error)))
}

/// The user and password in a proxy's URL.
fn proxy_credentials(proxy: &Uri) -> Option<(String, String)> {
    let (login, _host) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    Some((percent_decoded(user), percent_decoded(password)))
}

fn percent_decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn proxy_error(error: impl std::fmt::Display) -> BoxError {
    format!("proxy: {error}").into()
}

fn invalid_proxy() -> Problem {
    Problem::new("the proxy's address is not valid")
}

/// client-go also leaves rarer punctuation as it is. The server decodes either spelling.
const ESCAPED_IN_KEYS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// The headers that ask the server to act as another user.
///
/// They follow kubernetes/client-go v0.34.3, `impersonatingRoundTripper.RoundTrip`: values are sent as raw UTF-8, which
/// kube's own layer refuses, and only the key of an extra is percent-encoded.
fn impersonation_headers(user: &AuthInfo) -> Result<HeaderMap, Problem> {
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &String| {
        let unsendable = || Problem::new(format!("{name} cannot be sent: it is too long or has a control character"));
        let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| unsendable())?;
        let name = HeaderName::try_from(name).map_err(|_| unsendable())?;
        headers.try_append(name, value).map(drop).map_err(|_| unsendable())
    };

    user.impersonate.iter().try_for_each(|name| add("Impersonate-User", name))?;
    user.impersonate_uid.iter().try_for_each(|uid| add("Impersonate-Uid", uid))?;
    user.impersonate_groups.iter().flatten().try_for_each(|group| add("Impersonate-Group", group))?;

    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        let name = format!("Impersonate-Extra-{}", utf8_percent_encode(key, ESCAPED_IN_KEYS));
        values.iter().try_for_each(|value| add(&name, value))?;
    }
    Ok(headers)
}
