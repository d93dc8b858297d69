//! Uploads a page as a secret gist.

use serde_json::{Value, json};

use crate::{
    config::Config,
    error::{ErrorKind, Result},
    provider::{causes, http},
    session::json::Fields,
    text::one_line,
};

/// GitHub serves a larger file only through git, so no page could show it.
const MAX_BYTES: usize = 10_000_000;
const VIEWER: &str = "https://gisthost.github.io/?{id}";

pub const NOT_SHARED: &str = "Nothing was shared.";
pub const PERHAPS_SHARED: &str = "The gist may exist all the same: look at https://gist.github.com/mine.";

pub fn check_size(page: &str) -> Result<()> {
    if page.len() <= MAX_BYTES {
        return Ok(());
    }
    Err(ErrorKind::Share.because(format!(
        "The page has {:.1} MB, and a gist over 10 MB cannot be viewed. Clone the active branch and share that, or export it.",
        page.len() as f64 / 1e6
    )))
}

/// Returns the address of the page and that of the gist.
pub async fn upload(config: &Config, token: &str, page: String) -> Result<(String, String)> {
    let options = &config.env.options;
    let api = options.github_api_url.as_deref().or(config.env.variable("PITREE_GITHUB_API_URL"));
    let failed = |cause: reqwest::Error| {
        ErrorKind::Share.because(match cause.is_connect() || cause.is_builder() {
            true => format!("GitHub cannot be reached: {}. {NOT_SHARED}", causes(&cause)),
            false => format!("GitHub gave no answer: {}. {PERHAPS_SHARED}", causes(&cause)),
        })
    };
    let response = http(&config.network())?
        .post(format!("{}/gists", api.unwrap_or("https://api.github.com").trim_end_matches('/')))
        .bearer_auth(token)
        .header("accept", "application/vnd.github+json")
        .header("x-github-api-version", "2022-11-28")
        .json(
            &json!({ "description": "A Pi session", "public": false, "files": { "index.html": { "content": page } } }),
        )
        .send()
        .await
        .map_err(failed)?;
    let status = response.status().as_u16();
    let answer: Value = response.json().await.unwrap_or_default();
    if let (201, Some(id)) = (status, answer.owned("id").filter(|id| id.chars().all(|c| c.is_ascii_alphanumeric()))) {
        let viewer = options.share_viewer_url.as_deref().unwrap_or(VIEWER);
        return Ok((viewer.replace("{id}", &id), answer.text("html_url").into()));
    }
    let said = one_line(explanation(&answer).replace(token, "[token]").chars(), 600);
    let hint = match status {
        403 | 429 if said.to_lowercase().contains("rate limit") => "Try again later.",
        401 => "The token is not valid; run `gh auth login` or set GH_TOKEN anew.",
        403 | 404 => "The token needs the gist scope; `gh auth refresh -s gist` adds it.",
        400..500 if status != 408 => NOT_SHARED,
        _ => PERHAPS_SHARED,
    };
    let said = if said.is_empty() { said } else { format!(": {}", said.trim_end_matches('.')) };
    Err(ErrorKind::Share.because(format!("GitHub answered {status}{said}. {hint}")))
}

/// The `message` with its `errors`, each of which is a text or has fields.
fn explanation(answer: &Value) -> String {
    let describe = |error: &Value| {
        let fields = ["field", "code", "message"].into_iter().filter_map(|key| error.owned(key));
        error.as_str().map_or_else(|| fields.collect::<Vec<_>>().join(" "), str::to_owned)
    };
    match answer.list("errors").iter().map(describe).collect::<Vec<_>>().join("; ") {
        errors if errors.is_empty() => answer.text("message").into(),
        errors => format!("{} ({errors})", answer.text("message")),
    }
}
