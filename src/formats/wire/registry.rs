//! A client of Confluent's Schema Registry API, which remembers what it was told.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use foldhash::HashMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};

use super::Unavailable;
use super::avro::Avro;
use super::protobuf::Protobuf;
use super::schema::Schema;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::secret::Secret;

const TIMEOUT: Duration = Duration::from_secs(3);
/// How long a failure is believed before the registry is asked again.
const RETRY: Duration = Duration::from_secs(1);
/// Schemas remembered, and schemas that one may refer to.
const SCHEMAS: usize = 1_000;

/// Where the registry is, and how to be let in.
#[derive(Clone, Debug)]
pub struct Access {
    pub url: String,
    pub user: Option<(String, Secret)>,
    /// PEM certificates to trust in place of the public ones.
    pub authorities: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub(super) enum Lookup {
    Found(Arc<Schema>),
    /// The registry has no such schema, or one that cannot be compiled.
    Unusable(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    schema: String,
    schema_type: Option<String>,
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
    known: HashMap<u32, Lookup>,
    failed: Option<(Instant, String)>,
}

impl Registry {
    pub fn new(access: &Access) -> Result<Self, Mistake> {
        let mut tls = TlsConfig::builder();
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
        Ok(Self { agent: config.build().into(), url, authorization, known: HashMap::default(), failed: None })
    }

    #[inline]
    pub(super) fn schema(&mut self, id: u32) -> Result<&Lookup, Unavailable> {
        if !self.known.contains_key(&id) {
            self.learn(id)?;
        }
        Ok(&self.known[&id])
    }

    #[cold]
    fn learn(&mut self, id: u32) -> Result<(), Unavailable> {
        if let Some((_, why)) = self.failed.as_ref().filter(|(at, _)| at.elapsed() < RETRY) {
            return Err(Unavailable(why.clone()));
        }
        let lookup =
            self.fetch(id).inspect_err(|Unavailable(why)| self.failed = Some((Instant::now(), why.clone())))?;
        if self.known.len() >= SCHEMAS {
            self.known.clear();
        }
        self.known.insert(
            id,
            lookup.map_or_else(|why| Lookup::Unusable(format!("schema {id}: {why}")), |s| Lookup::Found(s.into())),
        );
        Ok(())
    }

    fn fetch(&self, id: u32) -> Result<Result<Schema, String>, Unavailable> {
        let Some(mut main) = self.get(&format!("schemas/ids/{id}"))? else {
            return Ok(Err("the registry does not have it".into()));
        };
        let (mut wanted, mut references) = (std::mem::take(&mut main.references), Vec::<(String, String)>::new());
        while let Some(Referred { name, subject, version }) = wanted.pop() {
            if references.len() < SCHEMAS && references.iter().all(|known| known.0 != name) {
                let subject = utf8_percent_encode(&subject, NON_ALPHANUMERIC);
                let Some(answer) = self.get(&format!("subjects/{subject}/versions/{version}?deleted=true"))? else {
                    return Ok(Err(format!("the registry does not have {name:?}, to which it refers")));
                };
                wanted.extend(answer.references);
                references.push((name, answer.schema));
            }
        }
        Ok(match main.schema_type.as_deref() {
            None | Some("AVRO") => Avro::parse(&main.schema, &references).map(Schema::Avro),
            Some("PROTOBUF") => Protobuf::parse(&main.schema, &references, None, None).map(Schema::Protobuf),
            Some("JSON") => Ok(Schema::Json),
            Some(other) => Err(format!("its type {other:?} is not Avro, Protobuf or JSON")),
        })
    }

    /// `None` only if the registry itself says that there is no such schema.
    fn get(&self, path: &str) -> Result<Option<Answer>, Unavailable> {
        #[derive(Deserialize)]
        struct Refusal {
            error_code: u32,
        }
        let mut request = self.agent.get(format!("{}/{path}", self.url));
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization.expose());
        }
        let unavailable = |error: ureq::Error| Unavailable(error.to_string());
        let mut response = request.call().map_err(unavailable)?;
        let (status, body) = (response.status(), response.body_mut());
        if status.is_success() {
            return body.read_json().map(Some).map_err(unavailable);
        }
        // A proxy or a wrong address answers 404 too, and must not cost events.
        match body.read_json() {
            Ok(Refusal { error_code: 40401..=40403 }) => Ok(None),
            _ => Err(Unavailable(format!("it answered {status}"))),
        }
    }
}
