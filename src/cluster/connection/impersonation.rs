//! The headers that ask the server to act as another user.
//!
//! They follow kubernetes/client-go v0.34.3, `impersonatingRoundTripper.RoundTrip`: values are sent as raw UTF-8, which
//! kube's own layer refuses, and only the key of an extra is percent-encoded.

use http::{HeaderMap, HeaderName, HeaderValue};
use kube::config::AuthInfo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::problem::Problem;

pub fn headers(user: &AuthInfo) -> Result<HeaderMap, Problem> {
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
        // The server decodes the key, so it does no harm to encode more than Go does.
        let name = format!("Impersonate-Extra-{}", utf8_percent_encode(key, NON_ALPHANUMERIC));
        values.iter().try_for_each(|value| add(&name, value))?;
    }
    Ok(headers)
}
