//! A topic's schemas as the registry gave them, and what is done when it gives none.
//!
//! While the registry is down, records wait and none is lost. A record is rejected only if the registry
//! says that it lacks the schema, or keeps failing on that one schema while it works otherwise.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::avro::Avro;
use super::framing::SchemaId;
use super::protobuf::Protobuf;
use super::registry::{Failure, Registered, Registry, Unavailable};
use super::schema::Schema;

/// How long a failure, or a missing schema, is believed before the registry is asked again.
const RETRY: Duration = Duration::from_secs(1);
/// Failures in a row, of one schema in a working registry, after which its records are rejected.
const ATTEMPTS: u32 = 10;
/// How long they are then rejected without asking. A request may take seconds, in which nothing is read.
const RETRY_GIVEN_UP: Duration = Duration::from_secs(10);
/// Schemas remembered.
const SCHEMAS: usize = 1_000;

#[derive(Debug)]
enum CachedSchema {
    /// A registered schema never changes, so this holds for good, even if it cannot be compiled.
    Fetched(Result<Schema, String>),
    Missing {
        why: String,
        until: Instant,
    },
    Failing {
        why: String,
        until: Instant,
        attempts: u32,
    },
}

#[derive(Debug)]
pub struct Catalog {
    registry: Registry,
    subject: String,
    /// The setting `message`.
    message: Option<String>,
    entries: HashMap<SchemaId, CachedSchema>,
    last_served: Option<SchemaId>,
    /// Until when the registry is taken to be down, and why.
    outage: Option<(Instant, String)>,
}

impl Catalog {
    pub fn new(registry: Registry, topic: &str, message: Option<String>) -> Self {
        let subject = format!("{topic}-value");
        Self { registry, subject, message, entries: HashMap::default(), last_served: None, outage: None }
    }

    /// The schema, or why records of it are undecodable.
    #[inline]
    pub fn schema(&mut self, id: SchemaId) -> Result<Result<&Schema, String>, Unavailable> {
        let is_current = self.entries.get(&id).is_some_and(|entry| match entry {
            CachedSchema::Fetched(_) => true,
            CachedSchema::Missing { until, .. } | CachedSchema::Failing { until, .. } => Instant::now() < *until,
        });
        if !is_current {
            self.ask(id)?;
        }
        match &self.entries[&id] {
            CachedSchema::Fetched(Ok(schema)) => Ok(Ok(schema)),
            CachedSchema::Fetched(Err(why)) | CachedSchema::Missing { why, .. } => {
                Ok(Err(format!("schema {id}: {why}")))
            }
            CachedSchema::Failing { why, attempts: ATTEMPTS.., .. } => {
                Ok(Err(format!("schema {id}: the registry works, but keeps failing on this schema: {why}")))
            }
            CachedSchema::Failing { why, .. } => Err(Unavailable(format!("schema {id}: {why}"))),
        }
    }

    #[cold]
    fn ask(&mut self, id: SchemaId) -> Result<(), Unavailable> {
        if let Some((until, why)) = &self.outage
            && Instant::now() < *until
        {
            return Err(Unavailable(why.clone()));
        }
        let earlier_attempts = match self.entries.remove(&id) {
            Some(CachedSchema::Failing { attempts, .. }) => attempts,
            _ => 0,
        };
        let entry = match self.registry.fetch(id, &self.subject) {
            Ok(registered) => {
                self.last_served = Some(id);
                CachedSchema::Fetched(self.compile(&registered))
            }
            Err(missing @ Failure::Missing(_)) => {
                CachedSchema::Missing { why: missing.to_string(), until: Instant::now() + RETRY }
            }
            Err(failure) if self.registry.works_despite(&failure, &self.subject, self.last_served) => {
                let attempts = earlier_attempts + 1;
                let pause = if attempts < ATTEMPTS { RETRY } else { RETRY_GIVEN_UP };
                CachedSchema::Failing { why: failure.to_string(), until: Instant::now() + pause, attempts }
            }
            Err(failure) => {
                self.outage = Some((Instant::now() + RETRY, failure.to_string()));
                return Err(Unavailable(failure.to_string()));
            }
        };
        self.make_room();
        self.entries.insert(id, entry);
        Ok(())
    }

    fn compile(&self, Registered { kind, text, references }: &Registered) -> Result<Schema, String> {
        match kind.as_str() {
            "AVRO" => Avro::parse(text, references).map(Schema::Avro),
            "PROTOBUF" => Protobuf::parse(text, references, None, self.message.as_deref()).map(Schema::Protobuf),
            "JSON" => Ok(Schema::Json),
            other => Err(format!("its type {other:?} is not Avro, Protobuf or JSON")),
        }
    }

    /// Ids that the registry lacks go first, so that stray records do not push out the schemas in use.
    fn make_room(&mut self) {
        if self.entries.len() >= SCHEMAS {
            self.entries.retain(|_, entry| !matches!(entry, CachedSchema::Missing { .. }));
        }
        if self.entries.len() >= SCHEMAS {
            self.entries.clear();
        }
    }
}
