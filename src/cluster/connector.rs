//! Assembles the HTTP stack. kube's stock one stalls on Nagle, retries for minutes and proxies loopback.

use std::time::Duration;

use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube::client::{Body, ConfigExt};
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use super::config::Settings;
use super::credentials::Identity;
use super::{proxy, tls};
use crate::model::problem::Problem;
use crate::model::value::to_base64;

/// For TCP, any proxy and TLS together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const KEEPALIVE: Duration = Duration::from_secs(30);

/// Opens a byte stream to the server, directly or through a proxy.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// Must be called inside the runtime.
pub fn client(settings: &Settings, identity: Option<&Identity>) -> Result<kube::Client, Problem> {
    let tls = tls::client_config(settings, identity)?;
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    if let Some(name) = &settings.cluster.tls_server_name {
        let name = name
            .clone()
            .try_into()
            .map_err(|_| Problem::new(format!("tls-server-name \"{name}\" is not a host name")))?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let connector = builder.enable_http1().wrap_connector(route(settings, tls)?);
    let connector = BoxCloneSyncService::new(ServiceBuilder::new().timeout(CONNECT_TIMEOUT).service(connector));
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new()).build::<_, Body>(connector);

    let mut config =
        kube::Config::new(settings.server().parse().map_err(|_| Problem::new("the cluster's server is not a URL"))?);
    config.auth_info = settings.user.clone();
    let impersonation =
        config.extra_headers_layer().map_err(|_| Problem::new("the name to impersonate cannot be sent"))?;
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(settings.cluster.disable_compression != Some(true)))
        .layer(impersonation)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &settings.namespace))
}

fn route(settings: &Settings, tls: ClientConfig) -> Result<Route, Problem> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    let Some(proxy) =
        proxy::choose(&settings.url, settings.cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?
    else {
        return Ok(Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let login = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@')).map(|(login, _)| {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        [user, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
    });
    let invalid = || Problem::new("the proxy's address is not valid");
    if proxy.scheme_str().is_some_and(|scheme| scheme.starts_with("socks5")) {
        let address = format!("socks5://{}:{}", proxy.host().unwrap_or_default(), proxy.port_u16().unwrap_or(1080));
        let mut socks = SocksV5::new(address.parse().map_err(|_| invalid())?, tcp);
        if let Some([user, password]) = login {
            socks = socks.with_auth(user, password);
        }
        return Ok(Route::new(
            socks.map_response(MaybeHttpsStream::Http).map_err(|error| format!("proxy: {error}").into()),
        ));
    }
    let mut tunnel = Tunnel::new(proxy, HttpsConnector::from((tcp, tls)));
    if let Some([user, password]) = login {
        tunnel = tunnel
            .with_auth(format!("Basic {}", to_base64(format!("{user}:{password}"))).try_into().map_err(|_| invalid())?);
    }
    Ok(Route::new(tunnel.map_err(|error| format!("proxy: {error}").into())))
}
