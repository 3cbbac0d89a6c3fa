//! Keeps at most one server running, since two may not fit on the GPUs together.

use std::rc::Rc;

use super::job::Job;
use super::server::Server;
use super::signals::Signals;
use crate::measure::Warning;
use crate::sensors::gpu::MemoryProbe;
use crate::support::Result;

#[derive(Default)]
pub(crate) struct ServerSlot {
    memory: MemoryProbe,
    running: Option<Rc<Server>>,
    warnings: Vec<Warning>,
}

impl ServerSlot {
    pub(crate) fn new(memory: MemoryProbe) -> Self {
        Self { memory, ..Self::default() }
    }

    /// Gives a job the server that it plans, and returns whether that was started for it.
    /// The job that had the server before must have been dropped.
    pub(crate) fn provide(&mut self, job: &mut Job, signals: &mut Signals) -> Result<bool> {
        let Some(plan) = &job.server_plan else { return Ok(false) };
        let is_new = self.running.as_ref().is_none_or(|server| !server.follows(plan));
        if is_new {
            self.stop();
            let mut server = Server::start(plan, self.memory.clone(), signals)?;
            self.warnings.extend(server.take_warnings());
            self.running = Some(Rc::new(server));
        }
        job.command.place.variables.extend(self.running.iter().flat_map(|it| it.variables()));
        job.server = self.running.clone();
        Ok(is_new)
    }

    pub(crate) fn stop(&mut self) {
        if let Some(mut server) = self.running.take().and_then(Rc::into_inner) {
            self.warnings.extend(server.stop());
        }
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings)
    }
}
