//! The settings that all monitors share: how to reach Kafka and the registry, and where to listen.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;

use serde_json::Value;

use super::parse;
use super::value::{Table, count, flattened, list, text};
use crate::formats::files::read_text;
use crate::formats::wire::registry::{Access, Registry};
use crate::kafka::connection::Connection;
use crate::mistake;
use crate::model::mistake::Mistake;
use crate::model::secret::Secret;

pub const LISTEN: &str = "127.0.0.1:9847";
pub const PREFIX: &str = "priorwatch";

pub fn address(text: &str) -> Result<SocketAddr, Mistake> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or_else(|| mistake!("{text:?} is not an address such as {LISTEN}"))
}

/// A file that holds one secret, less the line ending that editors add.
fn secret_file(folder: &Path, value: &Value) -> Result<Secret, Mistake> {
    let path = folder.join(text(value)?);
    read_text(&path)
        .map(|text| Secret::new(text.trim_end_matches(['\r', '\n']).into()))
        .map_err(|mistake| mistake.at(path.display()))
}

pub fn listen(table: &mut Table) -> SocketAddr {
    let given = table.take("listen", |value| address(&text(value)?));
    given.unwrap_or(address(LISTEN).expect("the default is an address"))
}

pub fn connection(table: &mut Table, folder: &Path) -> Connection {
    let brokers =
        table.take("brokers", |value| list(value, text)).map_or("localhost:9092".into(), |brokers| brokers.join(","));
    let prefix = table.take("prefix", parse::topic).unwrap_or(PREFIX.into());
    let mut connection = Connection::new(&brokers, &prefix);
    connection.replication = table.take("replication", |value| count(value, 100)).map(|count| count as i32);
    for section in ["properties", "property_files"] {
        for (name, value) in table.take(section, flattened).unwrap_or_default() {
            // A variable's name cannot have dots, and few properties have underscores.
            let name = if name.contains('.') { name } else { name.replace('_', ".") };
            let value = match section {
                "property_files" => secret_file(folder, &value),
                _ if name.ends_with(".location") && value != "probe" => {
                    text(&value).map(|path| Secret::new(folder.join(path).display().to_string()))
                }
                _ => text(&value).map(Secret::new),
            };
            if let Err(mistake) = value.and_then(|value| connection.set(&name, value)) {
                table.refuse(&format!("{section}.\"{name}\""), mistake);
            }
        }
    }
    if !connection.properties.is_empty()
        && let Err(mistake) = connection.vet()
    {
        table.refuse("properties", mistake);
    }
    connection
}

pub fn registry(table: &mut Table, folder: &Path) -> Option<Registry> {
    let access = access(table, folder)?;
    Registry::new(&access).map_err(|mistake| table.refuse("ca_file", mistake)).ok()
}

fn access(table: &mut Table, folder: &Path) -> Option<Access> {
    let url = table.take("url", |value| match text(value)? {
        url if url.contains('@') => {
            Err(mistake!("give the credentials as `username` and `password`, so that they stay out of logs"))
        }
        url if url.starts_with("http://") || url.starts_with("https://") => Ok(url),
        _ => Err(mistake!("this begins with http:// or https://")),
    });
    let name = table.take("username", text);
    let password = table
        .take("password", |value| text(value).map(Secret::new))
        .or(table.take("password_file", |value| secret_file(folder, value)));
    let authorities = table.take("ca_file", |value| secret_file(folder, value)).map(|pem| pem.expose().into());
    Some(Access {
        url: url?,
        user: name.map(|name| (name, password.unwrap_or(Secret::new(String::new())))),
        authorities,
    })
}
