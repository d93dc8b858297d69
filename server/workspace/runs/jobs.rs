//! The requests about jobs.

use std::path::Path;

use crate::{
    agent::{Call, end_of_output},
    api::*,
    error::{ErrorKind, Result},
    text::counted,
    workspace::{Request, Task},
};

/// Such as `2 jobs`.
pub fn running_jobs(jobs: &[Job]) -> Option<String> {
    let count = jobs.iter().filter(|job| job.ending.is_none()).count();
    (count > 0).then(|| counted(count, "job", "jobs"))
}

impl Request {
    pub fn background(self, params: JobParams) -> Task<()> {
        self.call(&params.session, Call::Background(params.job_id))
    }

    pub fn stop_job(self, params: JobParams) -> Task<()> {
        self.call(&params.session, Call::StopJob(params.job_id))
    }

    pub async fn job_output(self, params: JobOutputParams) -> Result<JobOutput> {
        let open = self.workspace.open(&params.session)?;
        let job = open.runner.owner.snapshot().jobs.iter().find(|job| job.id == params.job_id).cloned();
        let job = job.ok_or_else(|| ErrorKind::NotFound.because("There is no such job in this session."))?;
        self.read_until_cancelled(move |it| {
            let (text, _) = end_of_output(Path::new(&job.log))?;
            Ok(JobOutput { text: open.config(it).scrub(&text) })
        })
        .await
    }
}
