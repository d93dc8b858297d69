//! One request to a model, with retries, that the user can stop.

use super::{Run, live::Live};
use crate::{
    provider::{Delta, Recovery, Request, Stream},
    session::message::{Reply, StopReason},
};

impl Run {
    /// Always gives a reply: a failed or stopped one says so and holds what had arrived.
    pub(super) async fn ask(&self, request: &Request<'_>, watch: &(dyn Fn(Delta) + Sync)) -> (Reply, Recovery) {
        let retry = self.config.retry();
        let stopped = || Some((StopReason::Aborted, "Stopped by the user.".to_owned()));
        let mut attempt = 0;
        loop {
            let mut stream = Stream::new(request, watch);
            let sending =
                async { stream.run(request, &self.config.access(request.model).await?, &self.config.network()).await };
            let mut failure = match self.cancel.run_until_cancelled(sending).await {
                Some(Ok(())) => return (stream.finish(request.model, None), Recovery::None),
                None => return (stream.finish(request.model, stopped()), Recovery::None),
                Some(Err(failure)) => failure,
            };
            if let Recovery::Retry(asked) = failure.recovery
                && attempt < retry.attempts
            {
                let delay =
                    asked.unwrap_or(retry.first_delay.saturating_mul(1 << attempt.min(20)).min(retry.longest_delay));
                if delay <= retry.longest_delay {
                    attempt += 1;
                    tracing::info!(attempt, ?delay, "the model request failed, and is tried again");
                    let _shown = Live::retry(&self.user, attempt, retry.attempts, delay, failure.message);
                    self.cancel.run_until_cancelled(tokio::time::sleep(delay)).await;
                    continue;
                }
                failure.message += &format!(" The provider asks to wait {} s; send again then.", delay.as_secs());
            }
            return (stream.finish(request.model, Some((StopReason::Error, failure.message))), failure.recovery);
        }
    }
}
