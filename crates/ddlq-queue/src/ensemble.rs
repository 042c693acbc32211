//! What all reading needs, whatever it reads.

use std::sync::Arc;
use std::time::SystemTime;

use ddlq_protocol::Timestamp;
use ddlq_store::{Meter, Reader, Store};

use crate::secrets::Secrets;

/// A store, the clock that ages are measured by, and whether secrets are shown. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Ensemble {
    reader: Reader,
    secrets: Secrets,
    fixed_now: Option<Timestamp>,
}

impl Ensemble {
    /// With secrets masked. A snapshot's clock stands at the time when it was taken.
    pub fn new(store: Arc<dyn Store>) -> Self {
        let fixed_now = store.frozen_at().map(Timestamp::from_millis);
        Self { reader: Reader::new(store), secrets: Secrets::Masked, fixed_now }
    }

    /// The same ensemble through another client, whose lost sessions are its own.
    pub fn with_store(self, store: Arc<dyn Store>) -> Self {
        Self { reader: Reader::new(store), ..self }
    }

    /// Shows or masks secrets.
    pub fn with_secrets(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    /// Stops the clock at `now`.
    pub fn with_now(self, now: Timestamp) -> Self {
        Self { fixed_now: Some(now), ..self }
    }

    /// The same ensemble, with its requests counted on `meter`.
    pub fn metered(&self, meter: Arc<Meter>) -> Self {
        Self { reader: Reader::metered(Arc::clone(self.store()), meter), ..self.clone() }
    }

    /// Its store.
    pub fn store(&self) -> &Arc<dyn Store> {
        self.reader.store()
    }

    /// Raw, metered access to its store. Nothing that is read this way is masked.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Whether it masks secrets.
    pub fn secrets(&self) -> Secrets {
        self.secrets
    }

    /// The time that its clock is stopped at, if it is.
    pub fn fixed_now(&self) -> Option<Timestamp> {
        self.fixed_now
    }

    /// The time that ages are measured from.
    pub fn now(&self) -> Timestamp {
        self.fixed_now.unwrap_or_else(|| SystemTime::now().into())
    }
}
