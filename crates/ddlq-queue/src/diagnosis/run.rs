//! The reads of a diagnosis: the znodes, the znodes again, and then the servers.

use futures::future::join_all;

use super::evidence::Questions;
use super::{Finding, Options, diagnose, diagnose_noting, needs_second_reading};
use crate::drift::Thoroughness;
use crate::{Queue, Reading, Replication, Result};

impl Queue {
    /// [`Replication::diagnose`], with the search that `options` gives.
    pub async fn diagnose(&self, options: &Options) -> Result<(Reading, Vec<Finding>)> {
        Replication::new(self.clone(), options.search.clone()).diagnose(options).await
    }
}

impl Replication {
    /// Reads the queue with the Replicated databases and replicated tables on its hosts, and again if it is live and a
    /// host stands accused. Returns the last reading and its findings.
    pub async fn diagnose(&self, options: &Options) -> Result<(Reading, Vec<Finding>)> {
        let mut reading = self.read_for_diagnosis(options).await?;
        let mut earlier = None;
        let mut questions = Questions::default();
        let mut findings = diagnose_noting(&reading, None, options, &questions);
        if !reading.is_snapshot && findings.iter().any(needs_second_reading) {
            tokio::time::sleep(options.second_reading_after).await;
            earlier = Some(reading);
            reading = self.read_for_diagnosis(options).await?;
            questions = Questions::default();
            findings = diagnose_noting(&reading, earlier.as_ref(), options, &questions);
        }
        if !findings.is_empty() && self.ask_for_names(&mut reading, options).await {
            questions = Questions::default();
            findings = diagnose_noting(&reading, earlier.as_ref(), options, &questions);
        }
        if self.ask_servers(&mut reading, questions, options).await {
            findings = diagnose(&reading, earlier.as_ref(), options);
        }
        Ok((reading, findings))
    }

    async fn read_for_diagnosis(&self, options: &Options) -> Result<Reading> {
        let mut reading = self.read_with_surroundings(options.stuck_after).await?;
        let past = self.queue.past(&reading, options).await?;
        let drift = self.drift(&reading, options, Thoroughness::Quick).await?;
        let surroundings = &mut reading.surroundings;
        surroundings.notes.extend(past.notes.iter().cloned().chain(drift.note_on_unknown_hosts()));
        surroundings.past = past;
        surroundings.drift = drift;
        Ok(reading)
    }

    /// Corrects the names of the tables that are amiss. Returns whether any has changed.
    pub(super) async fn ask_for_names(&self, reading: &mut Reading, options: &Options) -> bool {
        let Some(servers) = options.host_queries.as_deref().filter(|_| !reading.is_snapshot) else { return false };
        reading.surroundings.tables.ask_for_names(servers, self.queue.secrets()).await
    }

    /// Adds the answers to `reading`. Returns whether anything was asked.
    pub(super) async fn ask_servers(&self, reading: &mut Reading, questions: Questions, options: &Options) -> bool {
        let questions = questions.into_list();
        let Some(servers) = options.host_queries.as_deref().filter(|_| !questions.is_empty()) else { return false };
        let answers = join_all(questions.iter().map(|question| question.ask(servers, self.queue.secrets()))).await;
        reading.surroundings.answers.extend(questions.into_iter().zip(answers));
        true
    }
}
