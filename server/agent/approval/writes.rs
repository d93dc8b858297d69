//! Which writes of a file ask first.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Allowance, NO, ONCE, Offer, Refusal};
use crate::{
    agent::{ExecutedPlaces, Question, QuestionKind, UserChannel},
    config::Config,
    error::blocking,
    platform,
    store::folder::real,
};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

impl UserChannel {
    /// Gives the file that may be written. The user has agreed to those of `agreed` already.
    pub(in crate::agent) async fn permit_write(
        &self,
        config: &Arc<Config>,
        spelled: &Path,
        agreed: &[PathBuf],
    ) -> Result<PathBuf, Refusal> {
        if let Some(verdict) = super::on_copy::judge_write(config, spelled) {
            return verdict;
        }
        let mut agreed = agreed.to_vec();
        // A link may have changed while the question waited.
        loop {
            let (settings, spelled) = (config.clone(), spelled.to_owned());
            let judged = blocking(move || Ok(judge(&settings, &spelled))).await;
            let (file, risk) = judged.map_err(|error| Refusal(error.message))?;
            let allowance = Allowance::File(file.clone());
            let is_allowed = agreed.contains(&file) || self.allowances().await.contains(&allowance);
            let Some(message) = risk.filter(|_| !is_allowed) else {
                return self.permit_if_left_unsaved(&file).await.map(|()| file);
            };
            let question = Question::new(QuestionKind::Write, message, &[ONCE]).with_detail(&file.to_string_lossy());
            let title = "Allow for this session: this file".into();
            self.agreement(config, question, vec![Offer { title, allows: vec![allowance], is_for_good: false }])
                .await?;
            agreed.push(file);
        }
    }

    async fn permit_if_left_unsaved(&self, file: &Path) -> Result<(), Refusal> {
        const CHANGE: &str = "Change it on disk";
        let Some(left) = self.buffers.left_unsaved().filter(|left| left.0.contains(file)) else { return Ok(()) };
        let message = "This file had unsaved text when its editor closed. Change it on disk?";
        let question = Question::new(QuestionKind::Write, message, &[CHANGE, NO]).with_detail(&file.to_string_lossy());
        if self.ask(question).await.as_deref() != Some(CHANGE) {
            return Err(Refusal::by_user(None));
        }
        left.0.remove(file);
        Ok(())
    }
}

/// The file that would be written, and the question about it if there is one.
fn judge(config: &Config, spelled: &Path) -> (PathBuf, Option<&'static str>) {
    let mut file = config.real_file(spelled);
    // A link that is left after resolving leads to a file that the write would create.
    for _ in 0..MAX_LINKS {
        let Ok(target) = file.read_link() else { break };
        file = real(&file.parent().unwrap_or(&file).join(target));
    }
    let is_executed = |places: ExecutedPlaces| places.hold(spelled) || places.hold(&file);
    let risk = match () {
        () if !config.asks_first() => None,
        // It would get round the question about commands.
        () if is_executed(ExecutedPlaces::of(config)) => Some("Change a file that other programs may run?"),
        () if !file.starts_with(real(&config.work_folder))
            || file.components().any(|part| part.as_os_str() == "..") =>
        {
            Some("Change a file outside the project?")
        }
        () if file.metadata().is_ok_and(|it| it.is_file() && platform::has_other_names(&it)) => {
            Some("Change a file that has other names, which may be outside the project?")
        }
        () => None,
    };
    (file, risk)
}
