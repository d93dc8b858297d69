//! Getting a request to a provider: the client, and the headers.

use std::{sync::LazyLock, time::Duration};

use dashmap::DashMap;
use reqwest::{
    Client, NoProxy, Proxy,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde_json::Value;

use super::{Failure, Request, anthropic, causes, history::Turn, is_openrouter};
use crate::{
    config::{Access, KeyPlace, Network, models::Api},
    error::{ErrorKind, Result},
    session::message::Block,
};

/// Made at first need and kept, since loading certificates takes longer than starting the server.
pub fn http(network: &Network) -> Result<Client> {
    static CLIENTS: LazyLock<DashMap<Network, Client>> = LazyLock::new(DashMap::new);
    let client = CLIENTS.entry(network.clone()).or_try_insert_with(|| build(network));
    let failed =
        |cause| ErrorKind::Config.because(format!("No connection can be made: {}. Check httpProxy.", causes(&cause)));
    client.map(|client| client.clone()).map_err(failed)
}

fn build(network: &Network) -> reqwest::Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("pitree/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry a key header to another host.
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(30));
    if let Some(timeout) = network.idle_timeout {
        builder = builder.read_timeout(timeout);
    }
    if let Some([plain, secure]) = &network.proxies {
        for proxy in [Proxy::http(plain)?, Proxy::https(secure)?] {
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_env()));
        }
    }
    builder.build()
}

/// Each name is there once, and the user's own go before ours.
pub fn headers(request: &Request, api: Api, body: &Value, access: &Access) -> Result<HeaderMap, Failure> {
    let bearer = |name| (name, format!("Bearer {}", access.key));
    let usual = if api == Api::Anthropic { ("x-api-key", access.key.clone()) } else { bearer("authorization") };
    let mut ours = match access.key_place {
        KeyPlace::Usual => vec![usual],
        KeyPlace::AlsoBearer => vec![usual, bearer("authorization")],
        KeyPlace::Only(name) => vec![bearer(name)],
    };
    if api == Api::Anthropic {
        ours.extend(anthropic::headers(request, body));
    }
    ours.extend(request.cache_key.zip(session_header(request)).map(|(session, name)| (name, session.to_owned())));
    if request.model.reference.provider == "github-copilot" {
        ours.extend(copilot_headers(request.turns).map(|(name, value)| (name, value.to_owned())));
    }

    let mut headers = HeaderMap::new();
    let users = access.headers.iter().map(|(name, value)| (name.as_str(), value.clone()));
    for (name, value) in ours.into_iter().map(|(name, value)| (name, Some(value))).chain(users) {
        let invalid = || Failure::permanent(format!("The key or the header \"{name}\" cannot be sent over HTTP."));
        let name = HeaderName::try_from(name).map_err(|_| invalid())?;
        match value {
            Some(value) => headers.insert(name, HeaderValue::try_from(value).map_err(|_| invalid())?),
            None => headers.remove(name),
        };
    }
    Ok(headers)
}

/// By it, a gateway sends a session's requests to the server that has their cache.
fn session_header(Request { model, .. }: &Request) -> Option<&'static str> {
    match model.compat().send_session_affinity_headers {
        _ if model.reference.provider.starts_with("opencode") => Some("x-opencode-session"),
        None | Some(true) if is_openrouter(model) => Some("x-session-id"),
        Some(true) => Some("x-session-affinity"),
        _ => None,
    }
}

/// Copilot bills only the requests that the user began, and refuses images that were not announced.
fn copilot_headers(turns: &[Turn]) -> impl Iterator<Item = (&'static str, &'static str)> {
    let initiator = if matches!(turns.last(), Some(Turn::User(_))) { "user" } else { "agent" };
    let has_images = turns.iter().flat_map(Turn::given).any(|block| matches!(block, Block::Image { .. }));
    let vision = has_images.then_some(("copilot-vision-request", "true"));
    [("x-initiator", initiator), ("openai-intent", "conversation-edits")].into_iter().chain(vision)
}
