//! Makes one whole schema of an Avro schema and those that it refers to.
//!
//! Types are found by their own full names. What a registry calls a reference is free text, such as a file's name.

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value};

use crate::model::limits;

/// The keys under which a schema holds other schemas.
const INNER: [&str; 4] = ["type", "fields", "items", "values"];

#[derive(Default)]
pub struct DefinedNames {
    /// The definitions in the references, by full name.
    available: HashMap<String, Value>,
    /// The full names that the schema has defined so far.
    defined: HashSet<String>,
}

impl DefinedNames {
    /// Notes every named type of a reference.
    pub fn learn(&mut self, schema: &Value, namespace: &str) {
        match schema {
            Value::Array(members) => members.iter().for_each(|member| self.learn(member, namespace)),
            Value::Object(parts) => {
                let name = defined_name(parts, namespace);
                for inner in INNER.iter().filter_map(|&key| parts.get(key)) {
                    self.learn(inner, name.as_deref().map_or(namespace, namespace_of));
                }
                if let Some(name) = name {
                    let mut definition = schema.clone();
                    definition["namespace"] = namespace_of(&name).into();
                    self.available.insert(name, definition);
                }
            }
            _ => {}
        }
    }

    /// Defines each named type once, where it is first used, and spells out the default `scale` of decimals.
    pub fn complete(&mut self, schema: &mut Value, namespace: &str, depth: usize) -> Result<(), String> {
        if depth > 2 * limits::NESTING {
            return Err("its types are nested too deeply".into());
        }
        match schema {
            Value::String(used) => {
                // A name without a dot is looked for in the enclosing namespace, and then in none.
                for name in [full_name(used, namespace), full_name(used, "")] {
                    if self.defined.contains(&name) {
                        *used = name;
                        break;
                    }
                    if let Some(definition) = self.available.remove(&name) {
                        *schema = definition;
                        return self.complete(schema, namespace, depth + 1);
                    }
                }
            }
            Value::Array(members) => {
                for member in members {
                    self.complete(member, namespace, depth + 1)?;
                }
            }
            Value::Object(parts) => {
                let name = defined_name(parts, namespace);
                if let Some(name) = &name
                    && !self.defined.insert(name.clone())
                {
                    *schema = name.as_str().into();
                    return Ok(());
                }
                if parts.get("logicalType").is_some_and(|logical| logical == "decimal") {
                    parts.entry("scale").or_insert(0.into());
                    // The parser requires a precision, though reading needs none.
                    parts.entry("precision").or_insert(1.into());
                }
                for (_, inner) in parts.iter_mut().filter(|(key, _)| INNER.contains(&key.as_str())) {
                    self.complete(inner, name.as_deref().map_or(namespace, namespace_of), depth + 1)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// The full name of the type that this object defines, if it is a record, an enum or a fixed.
fn defined_name(parts: &Map<String, Value>, enclosing: &str) -> Option<String> {
    let text = |key: &str| parts.get(key)?.as_str();
    let is_named = matches!(text("type")?, "record" | "enum" | "fixed");
    is_named.then_some(full_name(text("name")?, text("namespace").unwrap_or(enclosing)))
}

/// A full name always has a dot: `.Name` is in no namespace.
fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') { name.into() } else { format!("{namespace}.{name}") }
}

fn namespace_of(full_name: &str) -> &str {
    full_name.rsplit_once('.').map_or("", |(namespace, _)| namespace)
}
