//! `Mcp-Param-*`. From 2026-07-28 a tool's schema may ask, with `x-mcp-header`, that an argument be repeated in a header.
//!
//! A stdio client knows nothing of that. So the bridge learns it from each list of tools that passes.

use std::collections::{HashMap, HashSet};

use base64::Engine;

use crate::json::{Kind, Scanner, Value, string};

const ANNOTATION: &str = "x-mcp-header";
/// A header's argument lies at most this deep.
const DEEPEST: usize = 64;
/// The keywords whose values are schemas or lists of them, and those whose values map names to schemas.
const SCHEMAS: &str = "items prefixItems additionalItems contains additionalProperties unevaluatedProperties \
    unevaluatedItems propertyNames allOf anyOf oneOf not if then else contentSchema";
const MAPS_OF_SCHEMAS: &str = "properties patternProperties dependentSchemas dependencies $defs definitions";

/// An argument that is repeated in a header.
struct Mirrored {
    header: String,
    /// The keys that lead to it.
    path: Vec<Vec<u8>>,
}

/// By the name of each tool that asks for any.
#[derive(Default)]
pub struct ParamHeaders(HashMap<Vec<u8>, Vec<Mirrored>>);

impl ParamHeaders {
    /// Learns from an answer to `tools/list`. An HTTP client must not offer a tool whose annotations are invalid, so
    /// those are cut out of the line. Returns their names, each with what is wrong.
    pub fn learn(&mut self, line: &mut Vec<u8>, scanner: &mut Scanner) -> Vec<(String, &'static str)> {
        let Some(tools) = scanner.scan(line).ok().and_then(|answer| answer.get("result")?.get("tools"))
        else {
            return Vec::new();
        };
        let mut kept = Vec::new();
        let mut dropped = Vec::new();
        for tool in tools.elements() {
            let name = tool.get("name").and_then(Value::bytes).unwrap_or_default().into_owned();
            self.0.remove(&name);
            match tool.get("inputSchema").map_or(Ok(Vec::new()), mirrored_by) {
                Ok(mirrored) => {
                    kept.push(tool.raw());
                    self.0.extend((!mirrored.is_empty()).then_some((name, mirrored)));
                }
                Err(fault) => dropped.push((string::visible(&name).into_owned(), fault)),
            }
        }
        if !dropped.is_empty() {
            let list = tools.span();
            *line = [&line[..list.start], b"[", &kept.join(&b','), b"]", &line[list.end..]].concat();
        }
        dropped
    }

    /// The names and values of the headers for a `tools/call`. A number keeps its own digits.
    pub fn of_call(&self, call: &[u8], scanner: &mut Scanner) -> Vec<(String, String)> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let Some(params) = scanner.scan(call).ok().and_then(|call| call.get("params")) else {
            return Vec::new();
        };
        let header = |Mirrored { header, path }: &Mirrored| {
            let value = path.iter().try_fold(params.get("arguments")?, |object, key| {
                let members =
                    object.members().filter(|(name, _)| name.bytes().is_some_and(|name| *name == **key));
                members.last().map(|(_, value)| value)
            })?;
            let text = match value.kind() {
                Kind::String => value.bytes()?,
                Kind::Integer | Kind::Float | Kind::True | Kind::False => value.raw().into(),
                Kind::Null | Kind::Array | Kind::Object => return None,
            };
            Some((format!("Mcp-Param-{header}"), header_value(&text)))
        };
        let mirrored = params.get("name").and_then(|name| self.0.get(&*name.bytes()?));
        mirrored.into_iter().flatten().filter_map(header).collect()
    }
}

/// The arguments that a schema wants in headers, or what is wrong with its annotations.
fn mirrored_by(root: Value) -> Result<Vec<Mirrored>, &'static str> {
    let mut mirrored = Vec::new();
    let mut headers = HashSet::new();
    // Each schema with its path, which is `None` once the way to it has left the chain of `properties`.
    let mut schemas = vec![(root, Some(Vec::new()))];
    while let Some((schema, path)) = schemas.pop() {
        if let Some(annotation) = schema.get(ANNOTATION) {
            let path =
                path.clone().filter(|path| !path.is_empty()).ok_or("is not on a chain of properties")?;
            let header = header_name(annotation, schema)?;
            if !headers.insert(header.to_ascii_lowercase()) {
                return Err("names one header twice");
            }
            mirrored.push(Mirrored { header, path });
        }
        for (keyword, value) in schema.members() {
            let is_among = |keywords: &str| keywords.split_whitespace().any(|known| keyword.is(known));
            if is_among(MAPS_OF_SCHEMAS) {
                let path = path.as_ref().filter(|path| keyword.is("properties") && path.len() < DEEPEST);
                let below = |name: Value| Some([path?.clone(), vec![name.bytes()?.into_owned()]].concat());
                schemas.extend(value.members().map(|(name, schema)| (schema, below(name))));
            } else if is_among(SCHEMAS) {
                schemas.extend([value].into_iter().chain(value.elements()).map(|schema| (schema, None)));
            }
        }
    }
    Ok(mirrored)
}

fn header_name(annotation: Value, schema: Value) -> Result<String, &'static str> {
    let name = annotation.bytes().filter(|name| http::HeaderName::from_bytes(name).is_ok());
    let name = name.ok_or("is no header's name")?;
    let is_plain = |kind: Value| ["string", "integer", "boolean"].iter().any(|plain| kind.is(plain));
    if !schema.get("type").is_some_and(is_plain) {
        return Err("is on an argument that is no string, integer or boolean");
    }
    Ok(String::from_utf8_lossy(&name).into_owned())
}

/// Text as it travels in one of MCP's headers: as it is if that is safe, and otherwise as `=?base64?…?=`.
pub fn header_value(text: &[u8]) -> String {
    let is_plain = text.iter().all(|byte| (b' '..=b'~').contains(byte))
        && text.trim_ascii().len() == text.len()
        && !(text.starts_with(b"=?base64?") && text.ends_with(b"?="));
    if is_plain {
        String::from_utf8_lossy(text).into_owned()
    } else {
        format!("=?base64?{}?=", base64::engine::general_purpose::STANDARD.encode(text))
    }
}
