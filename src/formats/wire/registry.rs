//! A client of Confluent's Schema Registry API.

use std::time::Duration;

use base64::Engine;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::http::StatusCode;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, TlsProvider};

use super::framing::SchemaId;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::secret::Secret;

const TIMEOUT: Duration = Duration::from_secs(3);
/// Schemas that one may refer to.
const REFERENCES: usize = 1_000;
/// All but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The schema registry cannot answer now. The record is not at fault, and must be read again.
#[derive(Debug, thiserror::Error)]
#[error("the schema registry is unavailable: {0}")]
pub struct Unavailable(pub(super) String);

/// Where the registry is, and how to be let in.
#[derive(Clone, Debug)]
pub struct Access {
    pub url: String,
    pub user: Option<(String, Secret)>,
    /// PEM certificates to trust in place of the public ones.
    pub authorities: Option<Vec<u8>>,
}

/// Why a request gave no schema.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// The registry itself says so.
    #[error("the registry does not have {0}")]
    Missing(String),
    #[error("it answered {0}")]
    Refused(StatusCode),
    #[error(transparent)]
    NoAnswer(#[from] ureq::Error),
}

/// A schema as it was registered.
pub(super) struct Registered {
    /// `AVRO`, `PROTOBUF` or `JSON`.
    pub kind: String,
    pub text: String,
    /// The name and text of each schema that it refers to, directly or not.
    pub references: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RegistryReply {
    schema: String,
    schema_type: Option<String>,
    subject: Option<String>,
    #[serde(default)]
    references: Vec<Referred>,
}

#[derive(Deserialize)]
struct Referred {
    name: String,
    subject: String,
    version: i64,
}

#[derive(Clone, Debug)]
pub struct Registry {
    agent: ureq::Agent,
    url: String,
    authorization: Option<Secret>,
}

impl Registry {
    pub fn new(access: &Access) -> Result<Self, Mistake> {
        // This is the OpenSSL that librdkafka uses.
        let mut tls = TlsConfig::builder().provider(TlsProvider::NativeTls);
        if let Some(pem) = &access.authorities {
            let items = ureq::tls::parse_pem(pem).filter_map(Result::ok);
            let found: Vec<Certificate> =
                items.filter_map(|item| if let PemItem::Certificate(c) = item { Some(c) } else { None }).collect();
            if found.is_empty() {
                return Err(mistake!("registry.ca_file holds no PEM certificate"));
            }
            tls = tls.root_certs(RootCerts::new_with_certs(&found));
        }
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            .tls_config(tls.build());
        let authorization = access.user.as_ref().map(|(name, password)| {
            let credentials = base64::engine::general_purpose::STANDARD.encode(format!("{name}:{}", password.expose()));
            Secret::new(format!("Basic {credentials}"))
        });
        let url = access.url.trim_end_matches('/').into();
        Ok(Self { agent: config.build().into(), url, authorization })
    }

    /// A schema, with all that it refers to.
    pub(super) fn fetch(&self, id: SchemaId, subject: &str) -> Result<Registered, Failure> {
        let main = self.by_id(id, subject)?;
        let context = main.subject.as_deref().map_or("", context_of);
        let mut wanted = main.references;
        let mut references: Vec<(String, String)> = Vec::new();
        while let Some(Referred { name, subject, version }) = wanted.pop() {
            if references.len() < REFERENCES && references.iter().all(|known| known.0 != name) {
                // A reference is in the context of the schema that makes it, unless it names another.
                let subject = if context_of(&subject).is_empty() { format!("{context}{subject}") } else { subject };
                let path = format!("subjects/{}/versions/{version}?deleted=true", escaped(&subject));
                let answer = self.get(&path, &format!("{name:?}, to which it refers"))?;
                wanted.extend(answer.references);
                references.push((name, answer.schema));
            }
        }
        Ok(Registered { kind: main.schema_type.unwrap_or("AVRO".into()), text: main.schema, references })
    }

    /// Whether the registry is in working order, so that a failure must be that of one schema. `served` is a
    /// schema that it gave before.
    pub(super) fn works_despite(&self, failure: &Failure, subject: &str, served: Option<SchemaId>) -> bool {
        match failure {
            Failure::Refused(StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS) => false,
            // A lost permission looks the same, unless other schemas of the topic can be read.
            Failure::Refused(StatusCode::FORBIDDEN) => match served {
                Some(id) => self.by_id(id, subject).is_ok(),
                None => self.get(&format!("subjects/{}/versions/latest", escaped(subject)), "it").is_ok(),
            },
            // Only the registry itself can say that it lacks a schema. A cache before it could serve a known one.
            _ => matches!(self.by_id(SchemaId::Number(i32::MAX), subject), Ok(_) | Err(Failure::Missing(_))),
        }
    }

    /// Each context has its own numbers, and the subject tells which is meant. A sender may name its
    /// subjects otherwise than after the topic, and then the number alone must do.
    fn by_id(&self, id: SchemaId, subject: &str) -> Result<RegistryReply, Failure> {
        match id {
            SchemaId::Guid(guid) => self.get(&format!("schemas/guids/{guid}"), "it"),
            SchemaId::Number(number) => {
                match self.get(&format!("schemas/ids/{number}?subject={}", escaped(subject)), "it") {
                    Err(Failure::Missing(_) | Failure::Refused(StatusCode::FORBIDDEN)) => {
                        self.get(&format!("schemas/ids/{number}"), "it")
                    }
                    answer => answer,
                }
            }
        }
    }

    /// `what` is how a message speaks of the schema at this path.
    fn get(&self, path: &str, what: &str) -> Result<RegistryReply, Failure> {
        #[derive(Deserialize)]
        struct Refusal {
            error_code: u32,
        }
        let mut request = self.agent.get(format!("{}/{path}", self.url));
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization.expose());
        }
        let mut response = request.call()?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.body_mut().read_json()?);
        }
        // A proxy or a wrong address answers 404 too, and must not cost events.
        match response.body_mut().read_json() {
            Ok(Refusal { error_code: 40401..=40403 }) => Err(Failure::Missing(what.into())),
            _ => Err(Failure::Refused(status)),
        }
    }
}

fn escaped(subject: &str) -> impl std::fmt::Display {
    utf8_percent_encode(subject, ESCAPED)
}

/// The `:.context:` with which a subject begins, or nothing.
fn context_of(subject: &str) -> &str {
    let length = subject.strip_prefix(":.").and_then(|rest| rest.find(':')).map_or(0, |end| end + 3);
    &subject[..length]
}
