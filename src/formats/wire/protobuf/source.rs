//! Turns `.proto` text into descriptors, of which only messages and enums are kept.
//!
//! Custom options, extensions and services do not change how a record is read. Without them, an import
//! that only declares options, such as `confluent/meta.proto`, need not be found.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use prost_reflect::FileDescriptor;
use prost_reflect::prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto, UninterpretedOption};
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::{builtin, editions};
use crate::formats::wire::text::read_text;
use crate::model::mistake::listed;

const MAIN: &str = "the-schema.proto";

/// Compiles a text whose imports are among `references`, files under `folder`, or built in.
pub fn compile(text: &str, references: &[(String, String)], folder: Option<&Path>) -> Result<FileDescriptor, String> {
    let missing = Rc::default();
    let mut compiler = protox::Compiler::with_file_resolver(Imports {
        texts: references.iter().cloned().chain([(MAIN.into(), text.into())]).collect(),
        folder: folder.map(PathBuf::from),
        missing: Rc::clone(&missing),
    });
    if let Err(error) = compiler.open_file(MAIN) {
        return Err(match &missing.borrow()[..] {
            [] => format!("not a Protobuf schema: {error:?}"),
            missing => format!("not a Protobuf schema: {error:?}; these imports were not found: {}", listed(missing)),
        });
    }
    compiler.descriptor_pool().get_file_by_name(MAIN).ok_or_else(|| "not a Protobuf schema".into())
}

struct Imports {
    texts: Vec<(String, String)>,
    folder: Option<PathBuf>,
    /// Those that were not found, and were taken to be empty.
    missing: Rc<RefCell<Vec<String>>>,
}

impl FileResolver for Imports {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        if let Ok(well_known) = GoogleFileResolver::new().open_file(name) {
            return Ok(well_known);
        }
        let path = self.folder.as_ref().map(|folder| folder.join(name)).filter(|path| path.is_file());
        let text = if let Some((_, text)) = self.texts.iter().find(|known| known.0 == name) {
            text.clone()
        } else if let Some(path) = path {
            read_text(&path).map_err(|error| protox::Error::new(error.at(name)))?
        } else if let Some(text) = builtin::source(name) {
            text
        } else {
            self.missing.borrow_mut().push(name.into());
            String::new()
        };
        parse(name, &text).map(File::from_file_descriptor_proto)
    }
}

/// The features of a file that declares an edition.
#[derive(Clone, Copy)]
struct Edition {
    presence: bool,
}

fn parse(name: &str, text: &str) -> Result<FileDescriptorProto, protox::Error> {
    let respelled = editions::as_proto3(text);
    let mut file = File::from_source(name, respelled.as_deref().unwrap_or(text))?.file_descriptor_proto().clone();
    let options = file.options.take().unwrap_or_default();
    // In every edition so far, fields have presence unless a feature says otherwise.
    let presence = editions::presence(&options.uninterpreted_option).unwrap_or(true);
    let edition = respelled.map(|_| Edition { presence });
    file.service.clear();
    file.extension.clear();
    file.message_type.iter_mut().for_each(|message| trim_message(message, edition));
    file.enum_type.iter_mut().for_each(|of| trim_enum(of, edition));
    Ok(file)
}

fn trim_message(message: &mut DescriptorProto, edition: Option<Edition>) {
    if let Some(options) = &mut message.options {
        keep_only(&mut options.uninterpreted_option, "map_entry");
    }
    message.extension.clear();
    message.extension_range.clear();
    for field in &mut message.field {
        if let Some(edition) = edition {
            editions::apply_presence(field, edition.presence);
        }
        field.options = None;
    }
    for oneof in &mut message.oneof_decl {
        oneof.options = None;
    }
    message.nested_type.iter_mut().for_each(|nested| trim_message(nested, edition));
    message.enum_type.iter_mut().for_each(|of| trim_enum(of, edition));
}

fn trim_enum(of: &mut EnumDescriptorProto, edition: Option<Edition>) {
    if edition.is_some() {
        editions::lead_with_zero(of);
    }
    if let Some(options) = &mut of.options {
        keep_only(&mut options.uninterpreted_option, "allow_alias");
    }
    for value in &mut of.value {
        value.options = None;
    }
}

fn keep_only(options: &mut Vec<UninterpretedOption>, name: &str) {
    options.retain(|option| matches!(&option.name[..], [only] if only.name_part == name && !only.is_extension));
}
