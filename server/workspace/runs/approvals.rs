//! Listing and removing the rules that allow commands in a project.

use crate::{
    api::*,
    data::{ApprovalRules, Rule},
    error::{ErrorKind, Result},
    workspace::Request,
};

impl Request {
    pub async fn approvals(self, params: ApprovalsParams) -> Result<Approvals> {
        self.on_blocking_thread(move |it| {
            let stored = ApprovalRules::of(&it.env.data_folder(), &it.root(params.root.as_deref())?);
            if let Some(unwanted) = params.remove {
                // The dots are hard to type.
                let is_named = |rule: &Rule| rule.to_string() == unwanted || *rule == Rule::Start(unwanted.clone());
                if stored.change(|rules| rules.extract_if(.., |rule| is_named(rule)).count())? == 0 {
                    return Err(ErrorKind::NotFound.because(format!("There is no rule \"{unwanted}\" here.")));
                }
            }
            Ok(Approvals { rules: stored.read()?.iter().map(Rule::to_string).collect() })
        })
        .await
    }
}
