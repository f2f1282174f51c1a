//! Protobuf Editions, which the parser does not know, respelled as the proto3 that it does.
//!
//! Of an edition's features, only `field_presence` changes what a record means. The others choose among
//! layouts that the wire itself tells apart.

use prost_reflect::prost_types::field_descriptor_proto::Label;
use prost_reflect::prost_types::{
    EnumDescriptorProto, EnumValueDescriptorProto, FieldDescriptorProto, UninterpretedOption,
};

const KNOWN: [&str; 2] = ["2023", "2024"];

/// The text as proto3, line for line, if it declares a known edition.
pub fn as_proto3(text: &str) -> Option<String> {
    let tokens = tokens(text);
    let words: Vec<&str> = tokens.iter().map(|token| token.1).collect();
    let ["edition", "=", edition, ..] = words[..] else { return None };
    if !KNOWN.contains(&edition.trim_matches(['"', '\''])) {
        return None;
    }

    let mut respelled = format!("{}syntax = 'proto3'", tokens[0].0);
    let mut is_dropping = false;
    for (index, &(space, word)) in tokens.iter().enumerate().skip(3) {
        let before = words[index - 1];
        let opens_statement = matches!(before, ";" | "{" | "}");
        is_dropping = match words[index..] {
            // Reserved names have lost their quotes, and `import option` brings in no types.
            ["reserved", ..] | ["import", "option", ..] if opens_statement => true,
            _ => is_dropping && before != ";",
        };
        respelled += space;
        respelled += match words[index..] {
            _ if is_dropping => "",
            ["export" | "local", "message" | "enum", ..] if opens_statement => "",
            // proto3 has no defaults. As a custom option, this one is passed over.
            ["default", "=", ..] if matches!(before, "[" | ",") => "(default)",
            _ => word,
        };
    }
    Some(respelled)
}

/// Whether these options give fields presence, if they say.
pub fn presence(options: &[UninterpretedOption]) -> Option<bool> {
    options.iter().find_map(|option| {
        let name: Vec<&str> = option.name.iter().map(|part| part.name_part.as_str()).collect();
        match name[..] {
            ["features", "field_presence"] => Some(option.identifier_value() != "IMPLICIT"),
            ["features"] => {
                let (_, value) = option.aggregate_value().split_once("field_presence")?;
                Some(!value.trim_start_matches([' ', ':']).starts_with("IMPLICIT"))
            }
            _ => None,
        }
    })
}

/// Marks a field as `optional` if it has presence, by its own options or else by its file's.
pub fn apply_presence(field: &mut FieldDescriptorProto, by_default: bool) {
    let own = field.options.as_ref().and_then(|options| presence(&options.uninterpreted_option));
    if field.label() != Label::Repeated && own.unwrap_or(by_default) {
        field.proto3_optional = Some(true);
    }
}

/// Makes an enum begin with zero, as proto3 demands and a closed enum need not.
pub fn lead_with_zero(of: &mut EnumDescriptorProto) {
    let zero = match of.value.iter().position(|value| value.number() == 0) {
        Some(position) => of.value.remove(position),
        None => EnumValueDescriptorProto { name: Some(format!("{}_0", of.name())), number: Some(0), options: None },
    };
    of.value.insert(0, zero);
}

/// Each word, string or mark, after the white space and comments that precede it.
fn tokens(mut text: &str) -> Vec<(&str, &str)> {
    let mut tokens = Vec::new();
    loop {
        let (space, rest) = text.split_at(text.len() - after_space(text).len());
        let Some(first) = rest.chars().next() else { return tokens };
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
        let length = match first {
            '"' | '\'' => string_length(rest),
            _ if is_in_word(first) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        tokens.push((space, &rest[..length]));
        text = &rest[length..];
    }
}

fn after_space(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let closing = match text.get(..2) {
            Some("//") => "\n",
            Some("/*") => "*/",
            _ => return text,
        };
        text = text[2..].split_once(closing).map_or("", |(_, rest)| rest);
    }
}

/// The length of the quoted string with which a text begins.
fn string_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut end = 1;
    while end < bytes.len() && bytes[end] != bytes[0] {
        end += if bytes[end] == b'\\' { 2 } else { 1 };
    }
    bytes.len().min(end + 1)
}
