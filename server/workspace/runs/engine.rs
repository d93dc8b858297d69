//! Which engine runs a session, and whether it has a model for it.

use std::sync::Arc;

use crate::{
    agent::{model_was_chosen, next_model, reachable_model},
    api::EngineName,
    config::{Config, EngineChoice},
    error::{Error, ErrorKind, Result},
    session::{Ix, ModelRef, Session},
    workspace::{OpenSession, Request, Workspace},
};

pub(crate) struct ChosenEngine {
    pub name: EngineName,
    /// Why the user's Pi does not run, although it is installed and was not turned off.
    pub note: Option<String>,
}

impl OpenSession {
    /// The model of the next request. A virtual one stays chosen, whichever model answered for it.
    pub fn next_model(&self, config: &Config, session: &Session, leaf: Option<Ix>) -> Option<ModelRef> {
        let is_virtual = |model: &&ModelRef| self.pi.described(model).is_some_and(|model| model.is_virtual());
        session.model_selected_at(leaf).filter(is_virtual).cloned().or_else(|| next_model(config, session, leaf))
    }
}

impl Workspace {
    pub(crate) fn engine(
        &self,
        open: &OpenSession,
        config: &Config,
        session: &Session,
        leaf: Option<Ix>,
    ) -> ChosenEngine {
        let (name, obstacle) = match config.env.options.engine.unwrap_or_default() {
            EngineChoice::Pi => (EngineName::Pi, None),
            EngineChoice::Auto if config.env.pi().is_some() => {
                let elsewhere = || self.check_folder(open).err().map(|_| "the session's folder is not open".into());
                let obstacle = open.pi.obstacle(&open.file, session, leaf).or_else(elsewhere);
                (if obstacle.is_some() { EngineName::Builtin } else { EngineName::Pi }, obstacle)
            }
            EngineChoice::Auto | EngineChoice::Builtin => (EngineName::Builtin, None),
        };
        let note = obstacle.map(|why| format!("The built-in engine runs, so Pi's extensions do not apply: {why}."));
        ChosenEngine { name, note }
    }

    /// Fails if it is plain that no model can run on the session.
    pub(crate) fn check_model(&self, open: &OpenSession, config: &Config, session: &Session) -> Result<()> {
        config.allow_running()?;
        let leaf = session.position;
        if self.engine(open, config, session, leaf).name == EngineName::Builtin {
            return reachable_model(config, session, leaf).map(drop);
        }
        self.check_folder(open)?;
        let Some(available) = open.pi.available() else { return Ok(()) };
        match open.next_model(config, session, leaf).filter(|_| model_was_chosen(config, session, leaf)) {
            _ if available.is_empty() => Err(config.no_model()),
            Some(wanted) if !available.contains(&wanted) => {
                Err(ErrorKind::NoModel.because(format!("This session uses {wanted}, which Pi cannot reach.")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn runs_on_pi(&self, open: &OpenSession, config: &Config) -> bool {
        let session = open.file.session();
        self.may_start_pi(open, config) && self.engine(open, config, &session, session.position).name == EngineName::Pi
    }

    fn may_start_pi(&self, open: &OpenSession, config: &Config) -> bool {
        let is_wanted = match config.env.options.engine.unwrap_or_default() {
            EngineChoice::Auto => config.env.pi().is_some(),
            choice => choice == EngineChoice::Pi,
        };
        is_wanted && config.allow_running().is_ok() && self.check_folder(open).is_ok()
    }
}

impl Request {
    /// The settings, once it is known whether Pi can be used. That it cannot is an error only if the user chose it.
    pub(crate) async fn config_for_running(&self, open: &Arc<OpenSession>) -> Result<Arc<Config>> {
        let (request, shared) = (self.clone(), open.clone());
        let read = move |it: &Workspace| {
            let config = request.config(&shared);
            Ok((it.may_start_pi(&shared, &config), Arc::new(config)))
        };
        let (may_start_pi, config) = self.on_blocking_thread(read).await?;
        if may_start_pi {
            let checked = self.cancel.run_until_cancelled(open.pi.check(&config)).await.ok_or_else(Error::cancelled)?;
            if config.env.options.engine == Some(EngineChoice::Pi) {
                checked?;
            }
        }
        Ok(config)
    }

    /// Starts Pi while the user types, if it would run the prompt. A failure is left for that run to report.
    pub(crate) fn start_pi_early(&self, open: &Arc<OpenSession>) {
        if !open.pi.is_cold() {
            return;
        }
        let (request, open, shared) = (self.clone(), open.clone(), open.clone());
        let config_if_wanted = move || {
            let config = request.config(&shared);
            request.workspace.runs_on_pi(&shared, &config).then(|| Arc::new(config))
        };
        tokio::spawn(async move {
            if let Ok(Some(config)) = tokio::task::spawn_blocking(config_if_wanted).await {
                let _ = open.pi.start_early(&config, &open.file).await;
            }
        });
    }
}
