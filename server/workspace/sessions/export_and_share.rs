//! Export and share.

use std::{collections::BTreeMap, io::Write};

use tempfile::NamedTempFile;

use crate::{
    agent::Event,
    api::*,
    error::{Detail, Error, ErrorKind, Result},
    export::{Finding, Format, export, gist},
    session::Session,
    store::{
        folder::{header_of, real},
        write_atomically,
    },
    text::{counted, short_count},
    workspace::{OpenSession, Request, Workspace, remedy},
};

const NOT_REDACTED: &str = "Nothing was redacted.";

impl Workspace {
    fn exported(
        &self,
        open: &OpenSession,
        session: &Session,
        format: Format,
        redact: Option<bool>,
    ) -> Result<(String, Exported)> {
        let redacts = redact != Some(false);
        let (text, findings) = export(session, format, redacts.then(|| self.secrets(open)).transpose()?.as_ref())?;
        let message = if redacts { report(&findings) } else { NOT_REDACTED.into() };
        let redacted = Vec::from_iter(findings.into_iter().filter(|it| !it.is_kept).map(|it| it.redaction));
        Ok((text, Exported { path: "-".into(), redactions: redacted.len(), redacted, message }))
    }

    /// With the question about it, and a file that shows it for as long as it is held.
    fn page_to_share(
        &self,
        open: &OpenSession,
        token: String,
    ) -> Result<(String, Vec<Finding>, String, NamedTempFile)> {
        let (session, mut secrets) = (open.file.session(), self.secrets(open)?);
        secrets.known.push((token, "configured key"));
        let (page, findings) = export(&session, Format::Html, Some(&secrets))?;
        gist::check_size(&page)?;
        let failed = Error::io("write", "the preview".as_ref());
        let mut preview =
            tempfile::Builder::new().prefix("pitree-share-").suffix(".html").tempfile().map_err(failed)?;
        preview.write_all(page.as_bytes()).map_err(failed)?;
        let question = format!(
            "Share this session as a secret gist? Anyone with the link can read it.\n\
             What goes out: {} on all branches, hidden ones too, with tool output and images ({}B).\n\
             The exact page: {}\n{}",
            counted(session.totals.messages as usize, "message", "messages"),
            short_count(page.len() as u64),
            preview.path().display(),
            report(&findings),
        );
        Ok((page, findings, question, preview))
    }
}

impl Request {
    pub async fn export(self, params: ExportParams) -> Result<Exported> {
        let cancel = self.cancel.clone();
        self.on_blocking_thread(move |it| {
            let open = it.open(&params.session)?;
            let session = open.file.session();
            let root = if it.check_folder(&open).is_ok() { open.cwd.clone() } else { it.root(None)? };
            let given = params.path.as_ref().map(|path| it.env.path(path, &root));
            let extension = given.as_ref().and_then(|path| path.extension()).map(|it| it.to_string_lossy());
            let format =
                params.format.or_else(|| extension.as_deref().map_or(Some(Format::Html), Format::of_extension));
            let unknown = || {
                let extension = extension.unwrap_or_default();
                ErrorKind::InvalidParams
                    .because(format!("There is no export as .{extension}. Use .html, .md or .jsonl."))
            };
            let format = format.ok_or_else(unknown)?;
            let id: String = session.header.id.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
            let path = given.unwrap_or_else(|| root.join(format!("session-{id}.{}", format.extension())));
            let refuse = |why| {
                Err(ErrorKind::InvalidParams.because(format!("{} is {why}. Export to another path.", path.display())))
            };
            let stored = path.exists() && real(&path).starts_with(real(&open.config(it).storage().base));
            if stored || it.open_at(&path).is_some() || header_of(&path).is_some() {
                return refuse("a session");
            }
            if path.exists() && !path.is_file() {
                return refuse("not a regular file");
            }
            let overwrite = params.overwrite == Some(true);
            if path.exists() && !overwrite {
                let exists = ErrorKind::Exists.because(format!("{} already exists.", path.display()));
                return Err(remedy::for_export(exists.with(Detail::File(path)), params));
            }
            let (text, exported) = it.exported(&open, &session, format, params.redact)?;
            if cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            write_atomically(&path, overwrite, |file| {
                file.write_all(text.as_bytes()).map_err(Error::io("write", &path))
            })?;
            let message = format!("Exported to {}. {}", path.display(), exported.message);
            Ok(Exported { path: path.to_string_lossy().into(), message, ..exported })
        })
        .await
    }

    /// The export itself, and what was redacted in it.
    pub async fn export_as_text(self, params: ExportParams) -> Result<(String, Exported)> {
        self.read_until_cancelled(move |it| {
            let open = it.open(&params.session)?;
            it.exported(&open, &open.file.session(), params.format.unwrap_or_default(), params.redact)
        })
        .await
    }

    pub async fn share(self, params: SessionParams) -> Result<Shared> {
        let open = self.workspace.open(&params.session)?;
        let config = open.config(&self.workspace);
        config.allow_running()?;
        let token = self.cancel.run_until_cancelled(config.github_token()).await.ok_or_else(Error::cancelled)??;
        let (page, redactions) = loop {
            let (shared, token) = (open.clone(), token.clone());
            let (page, findings, question, _preview) =
                self.read_until_cancelled(move |it| it.page_to_share(&shared, token)).await?;
            match self.ask_about_secrets(&open, &question, &["Keep It Private", "Share"], &findings).await? {
                Some(0) => return Err(ErrorKind::Cancelled.because(gist::NOT_SHARED)),
                Some(_) => break (page, findings.iter().filter(|it| !it.is_kept).count()),
                None => {}
            }
        };
        let Some(uploaded) = self.cancel.run_until_cancelled(gist::upload(&config, &token, page)).await else {
            // An editor says nothing of a request that the user has cancelled, and this they must know.
            open.runner.owner.event(None, Event::warning(format!("The upload was stopped. {}", gist::PERHAPS_SHARED)));
            return Err(ErrorKind::Cancelled.because("The upload was stopped."));
        };
        let (url, gist_url) = uploaded?;
        Ok(Shared { url, gist_url, redactions })
    }
}

fn report(findings: &[Finding]) -> String {
    let redacted = Vec::from_iter(findings.iter().filter(|it| !it.is_kept).map(|it| &it.redaction));
    let mut counts = BTreeMap::<_, usize>::new();
    redacted.iter().for_each(|it| *counts.entry((&it.kind, &it.place)).or_default() += 1);
    let parts: Vec<_> =
        counts.into_iter().map(|((kind, place), count)| format!("{count} × {kind} in {place}")).collect();
    let done = format!("Redacted {}: {}.", counted(redacted.len(), "secret", "secrets"), parts.join(", "));
    match (redacted.len(), findings.len() - redacted.len()) {
        (0, 0) => "No secrets were found.".into(),
        (_, 0) => done,
        (0, kept) => format!("Kept {kept}, as you chose."),
        (_, kept) => format!("{done} Kept {kept}, as you chose."),
    }
}
