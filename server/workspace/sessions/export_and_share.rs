//! Export and share.

use std::{collections::BTreeMap, io::Write};

use crate::{
    agent::Event,
    api::*,
    error::{Detail, Error, ErrorKind, Result},
    export::{Format, Redaction, export, gist},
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
        let (text, redacted) = export(session, format, redacts.then(|| open.config(self).secrets()))?;
        let message = if redacts { report(&redacted) } else { NOT_REDACTED.into() };
        Ok((text, Exported { path: "-".into(), redactions: redacted.len(), redacted, message }))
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
            let format = params
                .format
                .or_else(|| Format::of_extension(given.as_ref()?.extension()?.to_str()?))
                .unwrap_or_default();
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
        let runner = open.runner.clone();
        let secrets = config.secrets().into_iter().chain([token.clone()]).collect();
        let prepare = move |_: &_| {
            let session = open.file.session();
            let (page, redacted) = export(&session, Format::Html, Some(secrets))?;
            gist::check_size(&page)?;
            let failed = Error::io("write", "the preview".as_ref());
            let mut preview =
                tempfile::Builder::new().prefix("pitree-share-").suffix(".html").tempfile().map_err(failed)?;
            preview.write_all(page.as_bytes()).map_err(failed)?;
            let question = format!(
                "Share \"{}\" as a secret gist? Anyone with the link can read it.\n\
                 What goes out: {} on all branches, hidden ones too, with tool output and images ({}B). {}\nThe exact page: {}",
                session.title(),
                counted(session.totals.messages as usize, "message", "messages"),
                short_count(page.len() as u64),
                report(&redacted),
                preview.path().display(),
            );
            Ok((page, redacted.len(), question, preview))
        };
        let (page, redactions, question, _preview) = self.read_until_cancelled(prepare).await?;
        let asking = self.workspace.watchers.agrees(&question, "Keep It Private", "Share");
        if self.cancel.run_until_cancelled(asking).await != Some(true) {
            return Err(ErrorKind::Cancelled.because(gist::NOT_SHARED));
        }
        let Some(uploaded) = self.cancel.run_until_cancelled(gist::upload(&config, &token, page)).await else {
            // An editor says nothing of a request that the user has cancelled, and this they must know.
            runner.owner.event(None, Event::warning(format!("The upload was stopped. {}", gist::PERHAPS_SHARED)));
            return Err(ErrorKind::Cancelled.because("The upload was stopped."));
        };
        let (url, gist_url) = uploaded?;
        Ok(Shared { url, gist_url, redactions })
    }
}

fn report(redacted: &[Redaction]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    redacted.iter().for_each(|it| *counts.entry((&it.kind, &it.place)).or_default() += 1);
    let parts: Vec<_> =
        counts.into_iter().map(|((kind, place), count)| format!("{count} × {kind} in {place}")).collect();
    match redacted.len() {
        0 => "No secrets were found.".into(),
        count => format!("Redacted {}: {}.", counted(count, "secret", "secrets"), parts.join(", ")),
    }
}
