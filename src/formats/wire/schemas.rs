//! Which schema reads a frame, under the settings `encoding`, `schema`, `message` and `[registry]`.

use super::catalog::Catalog;
use super::framing::{Frame, Framing};
use super::registry::{Registry, Unavailable};
use super::schema::Schema;
use crate::formats::sink::Sink;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::settings::{Encoding, Input};

#[derive(Debug)]
pub struct Schemas {
    /// The only encoding that is read, as it is set or as `schema` or `message` implies.
    encoding: Encoding,
    file: Option<Schema>,
    catalog: Option<Catalog>,
}

impl Schemas {
    pub fn new(input: &Input, registry: Option<Registry>) -> Result<Self, Mistake> {
        let needs_no_schema = matches!(input.encoding, Encoding::Json | Encoding::Arrow);
        if needs_no_schema && input.schema.is_some() {
            return Err(mistake!("schema: `encoding` is {}, which describes itself; remove `schema`", input.encoding));
        }
        let read = |path| Schema::from_file(path, input.encoding, input.message.as_deref());
        let file = input.schema.as_deref().map(|path| read(path).map_err(|error| error.at(path.display())));
        let file = file.transpose()?;

        let encoding = match (&file, input.encoding) {
            (Some(file), _) => file.encoding(),
            (None, Encoding::Auto) if input.message.is_some() => Encoding::Protobuf,
            (None, encoding) => encoding,
        };
        if input.message.is_some() && encoding != Encoding::Protobuf {
            return Err(mistake!("message: only Protobuf has messages, and this is {encoding}; remove `message`"));
        }
        if matches!(encoding, Encoding::Avro | Encoding::Protobuf) && file.is_none() && registry.is_none() {
            let setting = if input.encoding == Encoding::Auto { "message" } else { "encoding" };
            return Err(mistake!("{setting}: {encoding} needs a `schema` file or a `[registry]`"));
        }
        let registry = registry.filter(|_| !needs_no_schema);
        let catalog = registry.map(|registry| Catalog::new(registry, &input.topic, input.message.clone()));
        Ok(Self { encoding, file, catalog })
    }

    #[inline]
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    #[inline]
    pub fn file(&self) -> Option<&Schema> {
        self.file.as_ref()
    }

    /// Whether there is no schema by which to read anything but JSON.
    #[inline]
    pub fn is_json_only(&self) -> bool {
        self.file.is_none() && self.catalog.is_none()
    }

    /// Walks a frame by the registry's schema if it names one, or else by the file's, or else as JSON. With no
    /// place, it is only checked. The inner error says why it is undecodable.
    #[inline]
    pub fn walk<S: Sink>(
        &mut self,
        frame: &Frame,
        at: Option<S::Place>,
        sink: &mut S,
    ) -> Result<Result<(), String>, Unavailable> {
        let encoding = self.encoding;
        if let (Some(id), Some(catalog)) = (frame.id, &mut self.catalog) {
            return Ok(catalog.schema(id)?.and_then(|schema| {
                if encoding != Encoding::Auto && encoding != schema.encoding() {
                    return Err(format!("schema {id} is {}, and the monitor reads {encoding}", schema.encoding()));
                }
                schema.walk(frame, at, sink)
            }));
        }
        Ok(match (&self.file, encoding) {
            (Some(file), _) => file.walk(frame, at, sink),
            (None, Encoding::Json) => Schema::Json.walk(frame, at, sink),
            (None, Encoding::Auto) if frame.framing == Framing::Bare => Schema::Json.walk(frame, at, sink),
            (None, Encoding::Auto) => Schema::Json.walk(frame, at, sink).map_err(|_| needs_schema(frame.framing)),
            (None, _) => Err(needs_schema(frame.framing)),
        })
    }
}

fn needs_schema(framing: Framing) -> String {
    match framing {
        Framing::Bare => "the record names no schema of the registry; set `schema` to a schema file".into(),
        Framing::Confluent => {
            format!("the record looks like {framing}; set `[registry] url`, or `schema` to a schema file")
        }
        _ => format!("the record looks like {framing}; set `schema` to a schema file"),
    }
}
